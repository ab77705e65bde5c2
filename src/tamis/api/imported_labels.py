"""Read a file's labels as the classes of a project."""

from typing import Any

import polars as pl

from tamis.api.reading import Reading
from tamis.data import asreview
from tamis.data.asreview import (
    ASREVIEW_COLUMNS,
    ASREVIEW_LABEL,
    DECISIONS,
    IRRELEVANT,
    RELEVANT,
    WORDS,
)
from tamis.data.cells import as_text, is_blank
from tamis.data.exports import TIME_FORMAT, export_column, export_prefix
from tamis.data.labels import clean_labels
from tamis.data.names import LABEL_NAME, first_of, plain
from tamis.data.reading import Table
from tamis.project.classes import class_names, classes_for, find_class
from tamis.project.file_labels import FileLabels
from tamis.project.ledger import Label
from tamis.project.store import Project


def label_column_of(frame: pl.DataFrame) -> str | None:
    """Only a column that says so by its name. In a pile, others are journals, years or sources."""
    name = first_of(frame.columns, (LABEL_NAME, *ASREVIEW_COLUMNS))
    if name and ASREVIEW_LABEL in frame.columns and export_prefix(frame.columns) is None:
        # ASReview started from the decisions in this column, and its own column has the later ones.
        cells = as_text(frame[name]).filter(~is_blank(frame[name]))
        if all(map(_is_decision, cells.unique())) and not is_blank(frame[ASREVIEW_LABEL]).all():
            return ASREVIEW_LABEL
    return name


def read_labels(project: Project, table: Table, reading: Reading, column: str) -> FileLabels:
    """This adds the classes that are new."""
    labels = _labels(project, table, reading, column)
    frame, settings = table.first, project.settings()
    decided = ASREVIEW_LABEL in frame.columns and column in (LABEL_NAME, ASREVIEW_LABEL)
    if not (decided and settings.positive):
        return FileLabels(labels)
    before = asreview.decisions(frame, asreview.EXPORTED_DECISION)
    now = asreview.decisions(frame, ASREVIEW_LABEL)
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


def _labels(project: Project, table: Table, reading: Reading, column: str) -> list[Label | None]:
    cells = table.first[column]
    cells = clean_labels(cells, table.source, reading.label_separator, reading.depth())
    if cells.dtype == pl.List:
        if not project.settings().multi_label:
            project.change(multi_label=True)
        lists = cells.cast(pl.List(pl.String)).to_list()
        rows = [None if names is None else tuple(names) for names in lists]
    else:
        rows = [None if name is None else (name,) for name in as_text(cells)]
    distinct = {row for row in rows if row is not None}
    found = {name for row in distinct for name in row}
    meant = _meanings(project, column, found, screened=ASREVIEW_LABEL in table.first.columns)
    wanted = sorted(filter(None, set(meant.values())), key=lambda name: (name != RELEVANT, name))
    numbers = classes_for(project, wanted)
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
    two_way = len(class_names(project)) == 2 and bool(positive or find_class(project, RELEVANT))
    if (two_way or plain(column) in ASREVIEW_COLUMNS) and all(map(_is_decision, found)):
        decided = {name: DECISIONS[plain(name)] for name in found}
        meant = {name: None if one is None else WORDS[one] for name, one in decided.items()}
    only_decisions = set(meant.values()) <= {RELEVANT, IRRELEVANT, None}
    if positive and (screened or (two_way and only_decisions)):
        own = _own_words(project)
        return {name: to and own.get(to, to) for name, to in meant.items()}
    return meant


def _is_decision(cell: str) -> bool:
    return plain(cell) in DECISIONS


def _own_words(project: Project) -> dict[str, str]:
    """The project's names for relevant and irrelevant. It must have a positive class."""
    names = class_names(project)
    relevant = names.pop(project.settings().positive or 0)
    irrelevant = next(iter(names.values())) if len(names) == 1 else IRRELEVANT
    return {RELEVANT: relevant, IRRELEVANT: irrelevant}
