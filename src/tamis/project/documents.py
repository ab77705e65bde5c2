"""Read a project's rows back, as they were imported or as the fields that the model reads."""

import io
import json
import time
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import polars as pl

from tamis.data.cells import as_fields, as_text, cast_to_text, replace_dtype, value_as_text
from tamis.data.column_names import look_up
from tamis.project.store import Project

_PLAIN = (pl.Boolean, pl.Date, pl.Datetime, pl.Null)
# Parquet has no type for an object without keys, so it is stored as one with a key of no name.
_NO_KEYS, _NO_KEYS_STORED = pl.Struct({}), pl.Struct({"": pl.Null})


def storable(frame: pl.DataFrame) -> pl.DataFrame:
    """With text in place of the types that JSON would not bring back."""

    def kept(kind: Any) -> bool:
        if kind == pl.Struct or (kind == pl.List and kind.inner == pl.Struct):
            return _is_json(kind)
        if kind == pl.List:
            return bool(kind.inner == pl.String or kind.inner.is_integer() or kind.inner.is_float())
        return bool(kind in _PLAIN or kind.is_integer() or kind.is_float())

    infinite = [
        one.name for one in frame if one.dtype.is_float() and one.rename("").is_infinite().any()
    ]
    frame = frame.with_columns(as_text(frame[name]).rename(name) for name in infinite)
    return cast_to_text(frame, kept)


def _is_json(kind: Any) -> bool:
    if kind == pl.Struct:
        return all(_is_json(one.dtype) for one in kind.fields)
    if kind == pl.List:
        return _is_json(kind.inner)
    return bool(kind in (pl.String, *_PLAIN) or kind.is_integer() or kind.is_float())


def begin_import(
    project: Project,
    name: str,
    like: pl.DataFrame,
    fields: dict[str, list[str]],
    label: str | None = None,
    repeats: int = 0,
) -> int:
    """The number of a new import, whose rows have the columns and types of `like`.

    `repeats` counts the records that are not stored, since another file had the same rows.
    """
    statement = (
        "INSERT INTO imports SELECT NULL, ?, ?, ?, ?, coalesce(max(id), 0), ? FROM judgements"
    )
    entry = name, time.time(), _packed_columns(like.schema, label), json.dumps(fields), repeats
    return int(project.database.execute(statement, entry).lastrowid or 0)


def field_mappings(project: Project) -> list[dict[str, list[str]]]:
    """Each way in which imports have chosen the columns that stand for the fields."""
    query = "SELECT DISTINCT fields FROM imports"
    return [json.loads(fields) for (fields,) in project.database.execute(query)]


def imports_with(project: Project, fields: dict[str, list[str]]) -> set[int]:
    """The imports in which these columns stand for the fields."""
    found = project.database.execute("SELECT id, fields FROM imports")
    return {number for number, own in found if json.loads(own) == fields}


def column_names(project: Project) -> list[str]:
    """The columns of all imports that have rows."""
    query = (
        "SELECT columns FROM imports WHERE EXISTS (SELECT 1 FROM rows WHERE import = imports.id)"
    )
    schemas = (
        pl.read_parquet_schema(io.BytesIO(one)) for (one,) in project.database.execute(query)
    )
    return list(dict.fromkeys(chain.from_iterable(schemas)))


def label_columns(project: Project) -> set[str]:
    """The columns from which imports have read labels."""
    query = "SELECT DISTINCT columns FROM imports"
    return set(filter(None, (_label_in(one) for (one,) in project.database.execute(query))))


def set_cells(project: Project, batch: int, rows: list[int], column: pl.Series) -> None:
    """Put a column's cells into these rows of an import, which gains the column if it lacks it."""
    packed = project.query_value("SELECT columns FROM imports WHERE id = ?", batch)
    schema = _unpacked_columns(packed)
    name = look_up(schema, column.name) or column.name
    if schema.get(name, pl.Null) not in (pl.Null, column.dtype):
        # The cells that are stored need no change, since any JSON value can be read as text.
        column = as_text(column)
    schema[name] = column.dtype
    entry = _packed_columns(schema, _label_in(packed)), batch
    project.database.execute("UPDATE imports SET columns = ? WHERE id = ?", entry)
    patches = as_lines(pl.DataFrame([column.rename(name)]))
    statement = "UPDATE rows SET cells = json_patch(cells, ?) WHERE id = ?"
    project.database.executemany(statement, zip(patches, rows, strict=True))


def as_lines(frame: pl.DataFrame) -> list[str]:
    """Each row as the JSON in which it is stored."""
    return [line for part in frame.iter_slices() for line in part.write_ndjson().split("\n")[:-1]]


def read_numbered_rows(
    project: Project, among: Iterable[int]
) -> tuple[pl.DataFrame, list[tuple[int, int, int]]]:
    """The rows of these documents, and the number, import and document of each."""
    merges, wanted = project.merges(), set(among)
    chosen = list(wanted.union(one for one in merges if merges[one] in wanted))
    query = (
        "SELECT id, import, document FROM rows "
        "WHERE document IN (SELECT value FROM json_each(?)) ORDER BY +import, id"
    )
    found = project.database.execute(query, [json.dumps(chosen)])
    numbers = [(row, batch, merges.get(document, document)) for row, batch, document in found]
    return read_rows(project, one_per_document=False, among=chosen)[0], numbers


def read_rows(
    project: Project, *, one_per_document: bool, among: list[int] | None = None
) -> tuple[pl.DataFrame, pl.Series]:
    """Rows with their own columns, and the document of each.

    With `one_per_document`, rows are in document order and have the project's fields.
    Otherwise the rows of a merged document belong to the one that it was merged into.
    `among` keeps only the rows of those documents.
    """
    query = "SELECT document, CAST(cells AS BLOB) FROM rows WHERE import = ?"
    chosen = [] if among is None else [json.dumps(among)]
    if chosen:
        # The plus keeps SQLite from going through all rows of the import.
        query = query.replace("import", "document IN (SELECT value FROM json_each(?)) AND +import")
    if one_per_document:
        query += " AND id = (SELECT row FROM documents WHERE id = document)"
    query += " ORDER BY id"
    frames, documents, format_value = [], [], dict[str, str]()
    with project.read_transaction() as database:
        for number, columns, fields in database.execute("SELECT id, columns, fields FROM imports"):
            schema = _unpacked_columns(columns)
            if not (rows := database.execute(query, [*chosen, number]).fetchall()):
                continue
            documents += [document for document, _ in rows]
            frame = pl.read_ndjson(b"\n".join(cells for _, cells in rows), schema=schema)
            if one_per_document:
                frame = pl.DataFrame(
                    frame.to_dict() | as_fields(frame, json.loads(fields)).to_dict()
                )
            frames.append(_respelt(frame, format_value))
        merges = {} if one_per_document else project.merges()
    whole, owners = _stacked(frames), pl.Series(documents, dtype=pl.Int64).replace(merges)
    # The items of feeds share one import, and so can come between the documents of others.
    order = owners.arg_sort() if one_per_document and not owners.is_sorted() else None
    return (whole, owners) if order is None else (whole[order], owners[order])


def read_document(project: Project, document: int) -> tuple[dict[str, str], dict[str, Any]] | None:
    """Its fields, and its other cells."""
    found = project.database.execute(
        "SELECT cells, fields FROM documents JOIN rows ON rows.id = row "
        "JOIN imports ON imports.id = rows.import WHERE documents.id = ?",
        [document],
    ).fetchone()
    if found is None:
        return None
    cells, columns = map(json.loads, found)
    fields = {
        field: "\n".join(value_as_text(cells.get(name)) or "" for name in names)
        for field, names in columns.items()
    }
    used = {name for names in columns.values() for name in names}
    return fields, {name: _shown(cell) for name, cell in cells.items() if name not in used}


def _shown(cell: Any) -> Any:
    items = cell if isinstance(cell, list) else [cell]
    return value_as_text(cell) if any(isinstance(item, dict) for item in items) else cell


def _packed_columns(schema: Mapping[str, Any], label: str | None) -> bytes:
    metadata = {} if label is None else {"label": label}
    schema = {name: replace_dtype(kind, _NO_KEYS, _NO_KEYS_STORED) for name, kind in schema.items()}
    pl.DataFrame(schema=schema).write_parquet(packed := io.BytesIO(), metadata=metadata)
    return packed.getvalue()


def _unpacked_columns(packed: bytes) -> dict[str, Any]:
    schema = pl.read_parquet_schema(io.BytesIO(packed))
    return {name: replace_dtype(kind, _NO_KEYS_STORED, _NO_KEYS) for name, kind in schema.items()}


def _label_in(packed: bytes) -> str | None:
    return pl.read_parquet_metadata(io.BytesIO(packed)).get("label")


def _respelt(frame: pl.DataFrame, format_value: dict[str, str]) -> pl.DataFrame:
    """Columns that differ from an earlier file's only in letter case are the same columns."""
    changes = {name: format_value.setdefault(name.casefold(), name) for name in frame.columns}
    return frame.rename({old: new for old, new in changes.items() if new not in frame.columns})


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between files becomes text, but objects get all their keys."""
    kinds: dict[str, set[Any]] = {}
    for frame in frames:
        for name, kind in frame.schema.items():
            kinds.setdefault(name, set()).update({kind} - {pl.Null})
    mixed = [name for name in kinds if len(kinds[name]) > 1 and not _are_objects(kinds[name])]
    frames = [f.with_columns(as_text(f[n]).rename(n) for n in mixed if n in f) for f in frames]
    return pl.concat(frames or [pl.DataFrame()], how="diagonal_relaxed")


def _are_objects(kinds: set[Any]) -> bool:
    """Whether they are objects, or lists of them, that have a common type."""
    if not all(pl.Struct in (kind, getattr(kind, "inner", None)) for kind in kinds):
        return False
    try:
        pl.concat([pl.DataFrame(schema={"cells": kind}) for kind in kinds], how="vertical_relaxed")
    except pl.exceptions.PolarsError:
        return False
    return len({kind.base_type() for kind in kinds}) == 1
