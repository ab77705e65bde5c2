"""JSON and JSON Lines."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from tamis.data.cells import cast_to_text, value_as_text
from tamis.data.formats import conll_relations
from tamis.data.formats.json_empty_strings import EmptyObjects, Keys, with_nulls
from tamis.data.formats.json_layouts import named_lists, records_of
from tamis.data.formats.json_schema_scan import SchemaScanner
from tamis.data.limits import LARGEST_DOCUMENT
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, first_line


def _read_json_lines(source: Source, blanked: Keys = frozenset()) -> Iterator[pl.DataFrame]:
    """Reads the file twice, since a key or a wider type may first appear on any line."""
    shape, seen, empties = pl.DataFrame(), SchemaScanner(source.name), EmptyObjects()
    for blocks, (first, lines) in enumerate(_line_blocks(source, blanked)):
        if seen.grows(lines) or not blocks:
            if more := empties.keys_with(lines) - blanked:
                yield from _read_json_lines(source, blanked | more)
                return
            frame = _parse_lines(lines, first, None, source)
            shape = _merged([shape, frame.clear()], source) if blocks else frame.clear()
    if not shape.width:
        raise source.empty()
    if not blocks:
        yield frame
        return
    for first, lines in _line_blocks(source, blanked):
        yield _parse_lines(lines, first, shape.schema, source)


def read_json(source: Source) -> Iterator[pl.DataFrame]:
    if _has_lines(source):
        yield from _read_json_lines(source)
        return
    records = records_of(_document(source), source)
    if not records:
        raise source.empty()
    yield _from_records(records, None, source)


def read_objects(source: Source) -> list[dict[str, Any]]:
    """The rows as they are, for formats whose values differ too much in type to be columns."""
    if not _has_lines(source):
        document = _document(source)
        return _as_objects(document if isinstance(document, list) else [document], source)
    with source.text() as text:
        values = [_loads(line, at, source) for at, line in enumerate(text, 1) if line.strip()]
    return _as_objects(values, source)


def table_of(rows: list[dict[str, Any]], source: Source) -> pl.DataFrame:
    return _from_records(rows, None, source)


def _has_lines(source: Source) -> bool:
    """One JSON document, or one on each line: the first two lines tell which."""
    with source.text(longest=LARGEST_DOCUMENT) as text:
        first, second = (next((line for line in text if line.strip()), "") for _ in range(2))
    if not first:
        raise source.empty()
    return bool(second) and (
        first.rstrip()[-1] in '}"' or (second.startswith("{") and first.lstrip()[0] == "{")
    )


def _document(source: Source) -> Any:
    with source.text(longest=LARGEST_DOCUMENT) as text:
        return _loads(source.whole(text), 1, source)


def _line_blocks(source: Source, blanked: Keys) -> Iterator[tuple[int, bytes]]:
    with source.text() as text:
        first = 1
        while lines := (text.read(BATCH_BYTES * source.stride) + text.readline()).encode():
            source.note_progress()
            if not lines.isspace():
                yield first, with_nulls(lines, blanked)
            first += int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")))


def _parse_lines(
    lines: bytes, first: int, schema: pl.Schema | None, source: Source
) -> pl.DataFrame:
    try:
        return pl.read_ndjson(lines, schema=schema, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Python's parser also takes the NaN that Python writes, and can name a broken line.
        numbered = enumerate(lines.decode().split("\n"), first)
        values = [_loads(line, number, source) for number, line in numbered if line.strip()]
        return _from_records(values, schema, source)


def _loads(text: str, line: int, source: Source) -> Any:
    try:
        return json.loads(text.rstrip(), parse_constant=lambda _: None, strict=False)
    except json.JSONDecodeError as error:
        raise TamisError(
            f"Line {line + error.lineno - 1:,} of {source.name} is not valid JSON "
            f"({error.msg}, at character {error.colno}). Correct or remove it."
        ) from None
    except (RecursionError, ValueError):
        raise TamisError(
            f"{source.name} has JSON nested too deeply or too large a number. Simplify it."
        ) from None


def has_named_lists(source: Source) -> bool:
    """Whether `--sheet` has anything to choose from."""
    return not _has_lines(source) and bool(named_lists(_document(source)))


def _as_objects(records: list[Any], source: Source) -> list[dict[str, Any]]:
    rows = [{"text": row} if isinstance(row, str) else row or {} for row in records]
    if not all(isinstance(row, dict) for row in rows):
        raise TamisError(
            f'The rows of {source.name} are not objects. Write each as {{"text": ...}}.'
        )
    return rows


def _from_records(records: list[Any], schema: pl.Schema | None, source: Source) -> pl.DataFrame:
    rows = _as_objects(records, source)
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode(errors="replace")
    SchemaScanner(source.name).grows(lines)
    lines = with_nulls(lines, EmptyObjects().keys_with(lines))
    try:
        return pl.read_ndjson(lines, schema=schema, infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        if (plain := list(map(_with_text_values, rows))) != rows:
            return _from_records(plain, schema, source)
        raise _mixed(error, source) from None


def _with_text_values(value: Any) -> Any:
    """Among custom fields, `{"id": 7, "value": ...}`, some values are lists and others not."""
    if isinstance(value, list):
        return list(map(_with_text_values, value))
    if not isinstance(value, dict):
        return value
    return {
        key: value_as_text(inner) if key == "value" else _with_text_values(inner)
        for key, inner in value.items()
    }


def _merged(frames: list[pl.DataFrame], source: Source) -> pl.DataFrame:
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise _mixed(error, source) from None


def _mixed(error: Exception, source: Source) -> TamisError:
    return TamisError(
        f"The rows of {source.name} do not form a table ({first_line(error)}). "
        "Give each key the same kind of value in every row."
    )


def read_json_table(source: Source) -> Iterator[pl.DataFrame]:
    return (conll_relations.flattened(frame, source) for frame in read_json(source))


def write_json(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """One array, with a row on each line."""
    before = b"[\n"
    for frame in frames:
        if frame.height:
            file.write(before + _json_lines(frame)[:-1].replace(b"\n", b",\n"))
            before = b",\n"
    file.write(b"[]\n" if before == b"[\n" else b"\n]\n")


def write_json_lines(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    file.writelines(map(_json_lines, frames))


def _json_lines(frame: pl.DataFrame) -> bytes:
    cast_to_text(frame, lambda kind: kind != pl.Binary).write_ndjson(lines := io.BytesIO())
    return lines.getvalue()
