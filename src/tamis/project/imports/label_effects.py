"""What an import did to a project's labels and classes, found by comparing before and after."""

from collections.abc import Sequence
from dataclasses import dataclass

from tamis.errors import plural, quoted
from tamis.project.annotations import AnnotationLog
from tamis.project.imports.rows import ImportSummary

# A column is suspect if it makes at least so many classes, and one for this share of its labels.
_MIN_SUSPECT_CLASSES = 8
_SUSPECT_CLASS_SHARE = 0.7


@dataclass(frozen=True)
class LabelEffects:
    """The labels that really apply after an import, as opposed to those that its file had."""

    added: int
    """Documents that had no label and now have one."""
    changed: int
    """Documents that now have another label, or whose conflict was settled."""
    conflicts: int
    """Documents that are newly in conflict, and so have no label."""
    new_classes: list[str]


def compare_labels(before: AnnotationLog, after: AnnotationLog) -> LabelEffects:
    """Compare a log that was read before an import with one that was read after it."""
    # If papers were merged, each of their labels is an earlier label of the merged document.
    earlier: dict[int, set[tuple[int, ...] | None]] = {}
    for document, label in (before.labels | dict.fromkeys(before.conflicts)).items():
        earlier.setdefault(after.merged_documents.get(document, document), set()).add(label)
    relabelled = after.labels.keys() & earlier.keys()
    return LabelEffects(
        added=len(after.labels) - len(relabelled),
        changed=sum(after.labels[document] not in earlier[document] for document in relabelled),
        conflicts=sum(None not in earlier.get(document, ()) for document in after.conflicts),
        new_classes=[
            name
            for class_id, name in after.class_names.items()
            if class_id not in before.class_names
        ],
    )


def warn_of_label_column(summaries: Sequence[ImportSummary], new_classes: list[str]) -> list[str]:
    """Return a warning if the label column made a class for nearly every row, as ids would."""
    rows = sum(summary.labelled_rows for summary in summaries if summary.label_column)
    if not rows or len(new_classes) < max(_MIN_SUSPECT_CLASSES, _SUSPECT_CLASS_SHARE * rows):
        return []
    columns = dict.fromkeys(filter(None, (summary.label_column for summary in summaries)))
    return [
        f"The column {quoted(columns)} makes {plural(len(new_classes), 'new class')} from "
        f"{plural(rows, 'row')}: a class for nearly every row. It probably does not hold labels."
    ]
