"""Which of a file's labels a project records. The latest file overrules the earlier ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tamis.project.annotations import AnnotationLog, Judgement, Label
from tamis.project.store import Project


@dataclass(frozen=True)
class FileLabels:
    labels: Sequence[Label | None] = ()
    """One for each row."""
    revisions: Mapping[int, int] = field(default_factory=dict)
    """The rows of an export whose decision was changed in ASReview, each with the second at which
    the exported label had been given."""
    resumed: bool = False
    """Whether the file is only being opened again. Then what it said before is no news."""


@dataclass(frozen=True)
class NewLabels:
    plain: list[tuple[int, Label]]
    """Documents with their labels. These stand unless a person has voted."""
    revised: list[tuple[int, Label]]
    """Those that replace people's votes."""
    overruled: int
    """The number of documents that keep the other label which a person gave."""
    added: int
    """The number of labels for documents that had none."""
    changed: int
    """The number of documents whose label is replaced."""


def new_labels(project: Project, name: str, owners: Sequence[int], given: FileLabels) -> NewLabels:
    said: dict[int, set[Label]] = defaultdict(set)
    for document, label in zip(owners, given.labels, strict=False):
        if label is not None:
            said[document].add(label)
    plain, revised, overruled = list[tuple[int, Label]](), list[tuple[int, Label]](), 0
    added = changed = 0
    if not said:
        return NewLabels(plain, revised, overruled, added, changed)
    annotation_log = AnnotationLog(project)
    exported_at = {owners[row]: second for row, second in given.revisions.items()}
    for document, labels in said.items():
        votes = annotation_log.votes(document)
        if labels == {one.classes for one in votes}:
            continue
        from_files = [
            one for one in annotation_log.live.get(document, ()) if one.source is not None
        ]
        if given.resumed and labels == _last_word(
            [one for one in from_files if one.person == name]
        ):
            continue
        pairs = [(document, label) for label in sorted(labels)]
        by_people = bool(votes) and votes[0].source is None
        # Whoever changed the decision saw the person's label, unless that has changed since.
        if by_people and exported_at.get(document) == int(max(one.time for one in votes)):
            revised += pairs
            changed += 1
            continue
        overruled += by_people
        if labels != _last_word(from_files):
            plain += pairs
            added += 0 if votes else len(pairs)
            changed += bool(votes) and not by_people
    return NewLabels(plain, revised, overruled, added, changed)


def _last_word(judgements: list[Judgement]) -> set[Label]:
    """The labels from the latest import among these."""
    return {one.classes for one in judgements if one.source == judgements[-1].source}
