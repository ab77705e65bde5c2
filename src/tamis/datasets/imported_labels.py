"""Read a file's labels as the classes of a project."""

from typing import Any

import polars as pl

from tamis.data.added_columns import TIME_FORMAT, export_column, export_prefix
from tamis.data.cells import ERROR_PATTERN, as_text, is_blank
from tamis.data.column_names import LABEL_NAME, find_first_column, look_up, normalise_name
from tamis.data.labels.cleanup import (
    count_label_cells,
    detect_label_style,
    merge_spellings,
    split_labels,
    truncate_labels,
)
from tamis.data.labels.spellings import class_key
from tamis.data.name_hints import reference_columns
from tamis.data.reader import Table
from tamis.data.references import asreview
from tamis.data.references.asreview import (
    ASREVIEW_COLUMNS,
    ASREVIEW_LABEL,
    DECISION_COLUMNS,
    DECISION_LABELS,
    DECISIONS,
    IRRELEVANT,
    OTHER_DECISION_COLUMNS,
    RELEVANT,
)
from tamis.data.source import Source
from tamis.datasets.label_columns import find_certain_indicator_columns
from tamis.datasets.labelled_rows import (
    has_one_label_each,
    merge_long_format,
    read_label_cells,
    record_list_style,
)
from tamis.model.targets import LabelSource
from tamis.options.values import listed
from tamis.project.annotations import Label
from tamis.project.classes import class_names, classes_for, find_class
from tamis.project.imports.file_labels import FileLabels
from tamis.project.setup import set_up
from tamis.project.store import Project


def find_label_columns(frame: pl.DataFrame, source: Source) -> list[str]:
    """Only columns that can be nothing else. In a pile, others are journals, years or sources."""
    return find_certain_indicator_columns(frame, source) or listed(_named_as_labels(frame))


def _named_as_labels(frame: pl.DataFrame) -> str | None:
    name = find_first_column(frame.columns, (LABEL_NAME, *ASREVIEW_COLUMNS))
    if name is None:
        # These names have other uses too, so the cells must be decisions.
        others = filter(None, (look_up(frame.columns, name) for name in OTHER_DECISION_COLUMNS))
        return next((name for name in others if _has_decisions(frame[name])), None)
    if ASREVIEW_LABEL in frame.columns and export_prefix(frame.columns) is None:
        # ASReview started from the decisions in this column, and its own column has the later ones.
        started = is_blank(frame[name]).all() or _has_decisions(frame[name])
        if started and not is_blank(frame[ASREVIEW_LABEL]).all():
            return ASREVIEW_LABEL
    return name


def has_screening_decisions(frame: pl.DataFrame, column: str) -> bool:
    """Whether it has the decisions of a screening. ASReview reads a `label` of references so."""
    if set(as_text(frame[column]).drop_nulls().unique()) in ({RELEVANT}, {RELEVANT, IRRELEVANT}):
        return True
    references = bool(reference_columns(frame.columns))
    named = normalise_name(column) in DECISION_COLUMNS or (
        references and normalise_name(column) == LABEL_NAME
    )
    return named and _has_decisions(frame[column])


def read_labels(
    project: Project, table: Table, origin: LabelSource, fields: list[str]
) -> FileLabels:
    """This adds the classes that are new."""
    labels, column = _labels(project, table, origin, fields), origin.column
    frame, settings = table.first, project.settings()
    decided = ASREVIEW_LABEL in frame.columns and column in (LABEL_NAME, ASREVIEW_LABEL)
    if not (decided and settings.positive):
        return FileLabels(labels)
    before = asreview.parse_decisions(frame, asreview.EXPORTED_DECISION)
    now = asreview.parse_decisions(frame, ASREVIEW_LABEL)
    times = export_column(frame, "labelled_at").str.to_datetime(TIME_FORMAT, strict=False)
    seconds, revisions = times.dt.epoch("s"), {}
    for row in (now.is_not_null() & now.ne_missing(before)).arg_true():
        label = labels[row]
        if label is None or (settings.positive in label) != now[row]:
            labels[row] = _decided(project, label or (), settings.positive, relevant=now[row])
        if seconds[row] is not None:
            revisions[row] = seconds[row]
    return FileLabels(labels, revisions)


def _decided(project: Project, label: Label, positive: int, *, relevant: bool) -> Label:
    """The label after a decision for or against the positive class."""
    if project.settings().multi_label:
        return tuple(sorted({*label, positive} if relevant else {*label} - {positive}))
    if relevant:
        return (positive,)
    return tuple(classes_for(project, [_own_words(project)[IRRELEVANT]]).values())


def _labels(
    project: Project, table: Table, origin: LabelSource, fields: list[str]
) -> list[Label | None]:
    source, column, known = table.source, str(origin.column), list(class_names(project).values())
    cells = read_label_cells(table.first, source, origin)
    style = detect_label_style(count_label_cells(cells), source, column, origin.separator, known)
    record_list_style(origin, style, source)
    cells = merge_spellings(
        truncate_labels(split_labels(cells, style), source, origin.depth), source, known
    )
    if origin.indicators and has_one_label_each(cells):
        cells = cells.list.first()
    several = project.settings().multi_label
    cells, _ = merge_long_format(table.first, source, fields, origin, cells, multi_label=several)
    if cells.dtype == pl.List:
        if not several:
            project.change(multi_label=True)
        lists = cells.cast(pl.List(pl.String)).to_list()
        rows = [None if names is None else tuple(names) for names in lists]
    else:
        rows = [None if name is None else (name,) for name in as_text(cells)]
    distinct = {row for row in rows if row is not None}
    found = {name for row in distinct for name in row}
    meant = _meanings(project, column, found, screened=ASREVIEW_LABEL in table.first.columns)
    sought = None
    if not (known or origin.indicators or origin.slots) and has_screening_decisions(
        table.first, column
    ):
        # In a column called `label`, the file's own words stay the names of the classes.
        decided = {name: DECISIONS.get(class_key(name), 0) for name in meant.values() if name}
        meant = {
            name: to if decided.get(to or "") is not None else None for name, to in meant.items()
        }
        sought = next((name for name in sorted(decided) if decided[name]), None)
    wanted = sorted(filter(None, set(meant.values())), key=lambda name: (name != RELEVANT, name))
    numbers = classes_for(project, wanted)
    if sought is not None:
        set_up(project, positive=sought)
    codes = {name: numbers[to] for name, to in meant.items() if to}
    labels: dict[Any, Label] = {
        row: tuple(sorted({codes[name] for name in row}))
        for row in distinct
        if codes.keys() >= set(row)
    }
    return list(map(labels.get, rows))


def _meanings(
    project: Project, column: str, found: set[str], *, screened: bool
) -> dict[str, str | None]:
    """The class that each label stands for. In screening, 1 and 0 are decisions and -1 is none."""
    meant: dict[str, str | None] = {name: name for name in found}
    if all(find_class(project, name) for name in found):
        return meant
    positive = project.settings().positive
    is_binary = len(class_names(project)) == 2 and bool(positive or find_class(project, RELEVANT))
    if (is_binary or normalise_name(column) in DECISION_COLUMNS) and all(map(_is_decision, found)):
        decided = {name: DECISIONS[class_key(name)] for name in found}
        meant = {
            name: None if one is None else DECISION_LABELS[one] for name, one in decided.items()
        }
    only_decisions = set(meant.values()) <= {RELEVANT, IRRELEVANT, None}
    if positive and (screened or (is_binary and only_decisions)):
        own = _own_words(project)
        return {name: to and own.get(to, to) for name, to in meant.items()}
    return meant


def _is_decision(cell: str) -> bool:
    return class_key(cell) in DECISIONS


def _has_decisions(column: pl.Series) -> bool:
    cells = as_text(column).filter(~is_blank(column)).unique()
    return len(cells) > 0 and all(
        map(_is_decision, cells.filter(~cells.str.contains(ERROR_PATTERN)))
    )


def _own_words(project: Project) -> dict[str, str]:
    """The project's names for relevant and irrelevant. It must have a positive class."""
    names = class_names(project)
    relevant = names.pop(project.settings().positive or 0)
    irrelevant = next(iter(names.values())) if len(names) == 1 else IRRELEVANT
    return {RELEVANT: relevant, IRRELEVANT: irrelevant}
