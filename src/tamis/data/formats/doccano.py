"""Read doccano's exports of text classification: JSON, JSON Lines and CSV.

doccano writes a list of classes even where only one is allowed, and an empty list for an
unlabelled text.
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

# Versions 1.4 to 1.6 call the text `data`.
_TEXT_KEYS = ("text", "data")
# Projects of intent detection call the label `cats`.
_LABEL_KEYS = (LABEL_NAME, "cats", "labels")
# Any of these keys identifies an export of doccano.
_SIGNATURE_KEYS = {"Comments", "annotation_approver", "cats"}
_CSV_HEADER = re.compile(r"id,(?:text,(?:.*,)?label,Comments|data,(?:.*,)?label)\s*$")


def is_json(sample: Sample) -> bool:
    """Return whether a file is doccano's JSON or JSON Lines."""
    return bool(sample.json_objects) and all(map(_is_example, sample.json_objects))


def is_csv(sample: Sample) -> bool:
    """Return whether a file has the header of doccano's CSV."""
    return bool(_CSV_HEADER.match(sample.first_line))


def read_json(source: Source) -> Iterator[pl.DataFrame]:
    """Read doccano's JSON or JSON Lines, with its classes in the column `label`."""
    return _read_with_labels(source, read_json_table)


def read_csv(source: Source) -> Iterator[pl.DataFrame]:
    """Read doccano's CSV, with its classes in the column `label`."""
    return _read_with_labels(source, read_delimited)


def _is_example(row: dict[str, Any]) -> bool:
    text_key = next((key for key in _TEXT_KEYS if isinstance(row.get(key), str)), None)
    label_key = next((key for key in _LABEL_KEYS if isinstance(row.get(key), list)), None)
    if text_key is None or label_key is None:
        return False
    if not all(isinstance(name, str) for name in row[label_key]):
        return False
    if not _SIGNATURE_KEYS.isdisjoint(row):
        return True
    # Some versions write no signature key. The test is then strict, because in other files with
    # these keys an empty list is a valid label, and does not mean "unlabelled".
    keys = list(row)
    has_doccano_order = keys[:2] == ["id", text_key] and keys[-1] == label_key == LABEL_NAME
    return has_doccano_order and (text_key == "data" or len(row[label_key]) < 2)


def _read_with_labels(
    source: Source, read: Callable[[Source], Iterator[Any]]
) -> Iterator[pl.DataFrame]:
    """Read the file twice, because the first text with several classes may be anywhere."""
    first_pass = read(replace(source, notes=[]))
    is_multi_label = any((_class_lists(frame).list.len() > 1).any() for frame in first_pass)
    for frame in read(source):
        if is_multi_label and {*_SIGNATURE_KEYS, "data"}.isdisjoint(frame.columns):
            # Only its first rows looked like doccano's. It is an ordinary multi-label table.
            yield frame
            continue
        source.text_columns = tuple(key for key in _TEXT_KEYS if key in frame.columns)[:1]
        classes = _class_lists(frame)
        labels = classes if is_multi_label else classes.list.first()
        labels = pl.select(pl.when(classes.list.len() > 0).then(labels)).to_series()
        yield frame.with_columns(labels.rename(LABEL_NAME))


def _class_lists(frame: pl.DataFrame) -> pl.Series:
    column = next((frame[key] for key in _LABEL_KEYS if key in frame.columns), None)
    if column is not None and column.dtype == pl.String:
        # CSV joins classes with #, and a name such as C# may end in one.
        return column.str.replace_all("#([^#])", "\n$1").str.split("\n")
    if column is not None and column.dtype == pl.List(pl.String):
        return column
    return pl.repeat(None, frame.height, dtype=pl.List(pl.String), eager=True)
