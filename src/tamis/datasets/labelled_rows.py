"""The rows of a table that have a label."""

import json
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tamis.data.cells import as_text, is_blank_row
from tamis.data.column_names import LABEL_NAME
from tamis.data.columns.ambiguity import check_unambiguous
from tamis.data.frames.huggingface import decode_class_labels
from tamis.data.labels.cleanup import (
    clean_label_cells,
    count_label_cells,
    detect_label_style,
    merge_spellings,
    split_labels,
    truncate_labels,
)
from tamis.data.labels.indicators import indicators_to_labels
from tamis.data.labels.lists import NO_SEPARATOR, ListStyle, make_list_style
from tamis.data.labels.long_format import find_record_starts, pool_record_labels
from tamis.data.labels.multi_response import multi_response_labels
from tamis.data.non_data_rows import is_data_row
from tamis.data.source import Source
from tamis.datasets.column_roles import find_non_header_rows
from tamis.errors import TamisError, counted, quoted
from tamis.model.targets import LabelSource, Targets
from tamis.native.arrays import Int64s


@dataclass(frozen=True)
class TrainedLabels:
    """What a model knows of labels. A file to score it on may be too small to show that."""

    origin: LabelSource
    classes: Collection[str]
    multi_label: bool


@dataclass(frozen=True)
class ParsedLabels:
    places: Int64s
    labels: pl.Series
    unlabelled: int
    """How many other records there are."""
    origin: LabelSource
    """With the style of lists that the cells showed."""


def parse_labels(
    frame: pl.DataFrame,
    source: Source,
    fields: Sequence[str],
    origin: LabelSource,
    trained: TrainedLabels | None = None,
) -> ParsedLabels:
    places = np.arange(frame.height)
    if not (kept := find_record_rows(frame, source, fields, origin)).all():
        frame, places = frame.filter(kept), places[kept.to_numpy()]
        note_extra_rows(source, len(kept) - frame.height)
    cells, asked = read_label_cells(frame, source, origin), origin
    if trained is None:
        style = detect_label_style(
            count_label_cells(cells), source, str(origin.column), origin.separator
        )
        labels = truncate_labels(split_labels(cells, style), source, origin.depth)
        labels, origin = merge_spellings(labels, source), record_list_style(origin, style, source)
    else:
        labels = _as_trained(cells, source, origin, trained)
    if origin.indicators and has_one_label_each(labels):
        labels = labels.list.first()
    given = labels.is_not_null()
    if not given.any():
        raise TamisError(
            f"{source.name} has no labels in {quoted([origin.column])}. "
            + (
                "Give some with tamis label."
                if source.project
                else "Fill some in, or name another column."
            )
        )
    others = int((~is_blank_row(frame.filter(~given))).sum())
    if trained is None or trained.multi_label:
        labels, first = merge_long_format(
            frame, source, fields, asked, labels, multi_label=bool(trained)
        )
        given &= first
    return ParsedLabels(places[given.to_numpy()], labels.filter(given), others, origin)


def merge_long_format(
    frame: pl.DataFrame,
    source: Source,
    fields: Sequence[str],
    origin: LabelSource,
    labels: pl.Series,
    *,
    multi_label: bool = False,
) -> tuple[pl.Series, pl.Series]:
    """In a table with a row for each label, each row gets all those of its record.

    Also returns which rows are the first of their record: in any other table, all.
    """
    starts, single = None, labels
    if multi_label and labels.dtype == pl.List and has_one_label_each(labels):
        single = labels.list.first()
    if origin.separator is None and source.project is None and len(origin.columns) == 1:
        single = single.rename(origin.columns[0])
        starts = find_record_starts(frame, single, fields, source.name, multi_label=multi_label)
    if starts is None:
        return labels, pl.repeat(True, frame.height, eager=True)
    first = starts == pl.int_range(frame.height, eager=True)
    if further := int((~first).sum()):
        source.notes.append(
            f"Read {counted(further, 'row')} with the id and the text of another as further labels "
            f"of that one. To read each row on its own, give --label-separator {NO_SEPARATOR}."
        )
    return pool_record_labels(single, starts), first


def find_record_rows(
    frame: pl.DataFrame, source: Source, fields: Sequence[str], origin: LabelSource
) -> pl.Series:
    """Which rows are records, and not a part of the header or totals."""
    for column in origin.columns:
        require_label_not_feature(column, fields)
    unrepeated = find_non_header_rows(frame, source, [*fields, *origin.columns])
    return unrepeated & is_data_row(frame, source.subheaders)


def read_label_cells(frame: pl.DataFrame, source: Source, origin: LabelSource) -> pl.Series:
    """Each row's labels as they are written, in one column."""
    if origin.indicators:
        for column in origin.indicators:
            check_unambiguous(source, "label", [column])
        return indicators_to_labels(frame, origin.indicators, source.name)
    if origin.slots:
        return multi_response_labels(frame, source, origin.slots)
    splits = origin.separator not in (None, NO_SEPARATOR)
    return clean_label_cells(frame[str(origin.column)], source, as_strings=splits)


def has_one_label_each(lists: pl.Series) -> bool:
    """Indicator columns with one mark in every row are classes that exclude each other."""
    return bool((lists.drop_nulls().list.len() == 1).all())


def record_list_style(origin: LabelSource, style: ListStyle | None, source: Source) -> LabelSource:
    """What the model is to remember. A separator that nobody named is reported."""
    if style is None:
        return replace(origin, separator=None)
    if style.joiner is not None:
        source.notes.append(
            f"Split the labels at {json.dumps(style.separator, ensure_ascii=False)}. "
            f"If each cell is one class, give --label-separator {NO_SEPARATOR}."
        )
    return replace(origin, separator=style.separator, joiner=style.joiner, brackets=style.brackets)


def _as_trained(
    cells: pl.Series, source: Source, origin: LabelSource, trained: TrainedLabels
) -> pl.Series:
    column, known, before = str(origin.column), trained.classes, trained.origin
    cells = _renamed(cells, source, origin, trained)
    style = None
    if origin.separator is not None:
        style = detect_label_style(count_label_cells(cells), source, column, origin.separator)
    elif trained.multi_label and before.separator is not None:
        style = make_list_style(before.separator, before.joiner, before.brackets, known)
    elif trained.multi_label:
        style = detect_label_style(count_label_cells(cells), source, column, None, known)
        style = style or make_list_style(None, None, None, known)
    uncut = known if origin.depth == before.depth else None
    return truncate_labels(split_labels(cells, style), source, origin.depth, uncut)


def _renamed(
    cells: pl.Series, source: Source, origin: LabelSource, trained: TrainedLabels
) -> pl.Series:
    """A `ClassLabel` may have kept its names in only one of the training file and this one."""
    if origin.names and set(origin.names).isdisjoint(trained.classes):
        numbers = {name: str(number) for number, name in enumerate(origin.names)}
        if not set(numbers.values()).isdisjoint(trained.classes):
            several = cells.dtype == pl.List
            each = pl.element().replace(numbers)
            return cells.list.eval(each) if several else cells.replace(numbers)
    if trained.origin.names and not origin.names:
        flat = as_text(cells.explode() if cells.dtype == pl.List else cells).drop_nulls()
        unknown = not flat.is_in(trained.origin.names).any()
        if unknown and flat.str.contains(r"^-?\d{1,9}$").all():
            return decode_class_labels(
                cells.rename(str(origin.column)), trained.origin.names, source.name
            )
    return cells


def note_extra_rows(source: Source, count: int) -> None:
    if count:
        source.notes.append(f"Passed over {counted(count, 'row')} of headings or totals.")


def note_unlabelled_rows(source: Source, unlabelled: int) -> None:
    if unlabelled:
        source.notes.append(f"Left out {counted(unlabelled, 'row')} with an empty label.")


def mark_random_sample(targets: Targets, source: Source, label: str, places: Int64s) -> Targets:
    """A project's own labels come with its random sample, unless that is all of them."""
    if source.project is None or label != LABEL_NAME:
        return targets
    marked = replace(targets, sample=(sample := np.isin(places, source.project.sample)))
    return targets if sample.all() and not marked.sample_shortfall() else marked


def require_label_not_feature(label: str | None, fields: Container[str | None]) -> None:
    if label in fields:
        raise TamisError(
            f"{quoted([label])} cannot be both the label and a feature. Name another column."
        )
