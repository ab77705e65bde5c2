"""doccano's exports of text classification: JSON, JSON Lines and CSV.

It writes a list of classes even where only one is allowed, and an empty one for an unlabelled text.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from tamis.data.column_names import LABEL_NAME
from tamis.data.formats.delimited import read_delimited
from tamis.data.formats.json_rows import read_json_table
from tamis.data.formats.sample import Sample
from tamis.data.source import Source

# Versions 1.4 to 1.6 call the text `data`, and projects of intent detection call the label `cats`.
_TEXTS, _LABELS = ("text", "data"), (LABEL_NAME, "cats", "labels")
_MARKS = {"Comments", "annotation_approver", "cats"}
_HEADER = re.compile(r"id,(?:text,(?:.*,)?label,Comments|data,(?:.*,)?label)\s*$")


def is_json(sample: Sample) -> bool:
    return bool(sample.records) and all(map(_is_example, sample.records))


def is_csv(sample: Sample) -> bool:
    return bool(_HEADER.match("".join(sample.filled_lines[:1])))


def read_json(source: Source) -> Iterator[pl.DataFrame]:
    return _read(source, read_json_table)


def read_csv(source: Source) -> Iterator[pl.DataFrame]:
    return _read(source, read_delimited)


def _is_example(row: dict[str, Any]) -> bool:
    text = next((name for name in _TEXTS if isinstance(row.get(name), str)), None)
    label = next((name for name in _LABELS if isinstance(row.get(name), list)), None)
    if text is None or label is None or not all(isinstance(one, str) for one in row[label]):
        return False
    if not _MARKS.isdisjoint(row):
        return True
    # Some versions leave no mark. In other files with these keys, an empty list can be a label.
    plain = list(row)[:2] == ["id", text] and list(row)[-1] == label == LABEL_NAME
    return plain and (text == "data" or len(row[label]) < 2)


def _read(source: Source, read: Callable[[Source], Iterator[Any]]) -> Iterator[pl.DataFrame]:
    """Reads the file twice, since the first text with several classes may be anywhere."""
    first_pass = read(replace(source, notes=[]))
    several = any((_classes(frame).list.len() > 1).any() for frame in first_pass)
    for frame in read(source):
        if several and {*_MARKS, "data"}.isdisjoint(frame.columns):
            # It only started like an export without a mark.
            yield frame
            continue
        source.text_columns = tuple(name for name in _TEXTS if name in frame.columns)[:1]
        classes = _classes(frame)
        labels = classes if several else classes.list.first()
        labels = pl.select(pl.when(classes.list.len() > 0).then(labels)).to_series()
        yield frame.with_columns(labels.rename(LABEL_NAME))


def _classes(frame: pl.DataFrame) -> pl.Series:
    column = next((frame[name] for name in _LABELS if name in frame.columns), None)
    if column is not None and column.dtype == pl.String:
        # CSV joins classes with #, and a name such as C# may end in one.
        return column.str.replace_all("#([^#])", "\n$1").str.split("\n")
    if column is not None and column.dtype == pl.List(pl.String):
        return column
    return pl.repeat(None, frame.height, dtype=pl.List(pl.String), eager=True)
