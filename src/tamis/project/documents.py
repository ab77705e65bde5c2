"""Storing imported rows as JSON, and reading them back as tables or as the model's fields.

A *row* is one record of an imported file. Rows with the same text, or of the same paper, belong to
one *document*, which is what gets a label. One of them is the document's main row.
"""

import io
import json
import time
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from tamis.data.cells import as_fields, as_text, cast_to_text, replace_dtype, value_as_text
from tamis.data.column_names import look_up
from tamis.project.store import Project

FieldMapping: TypeAlias = dict[str, list[str]]
"""For each of the project's fields, the columns of a file that supply it."""

NOT_REMOVED = "document NOT IN (SELECT document FROM removed)"
"""An SQL condition on a table that has the column `document`."""

_JSON_SCALARS = (pl.Boolean, pl.Date, pl.Datetime, pl.Null)
# Parquet has no type for a struct without fields, so it is stored with one nameless field.
_EMPTY_STRUCT = pl.Struct({})
_STORED_EMPTY_STRUCT = pl.Struct({"": pl.Null})


class RowRef(NamedTuple):
    """The id of a stored row, and the import and the document that it belongs to."""

    id: int
    import_id: int
    document: int


def to_storable(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert to text the columns that would not survive a round trip through JSON."""
    with_infinity = [
        column.name
        for column in frame
        if column.dtype.is_float() and column.rename("").is_infinite().any()
    ]
    frame = frame.with_columns(as_text(frame[name]).rename(name) for name in with_infinity)
    return cast_to_text(frame, _is_storable)


def _is_storable(dtype: Any) -> bool:
    if dtype == pl.Struct or (dtype == pl.List and dtype.inner == pl.Struct):
        return _is_json_type(dtype)
    if dtype == pl.List:
        return bool(dtype.inner == pl.String or dtype.inner.is_integer() or dtype.inner.is_float())
    return bool(dtype in _JSON_SCALARS or dtype.is_integer() or dtype.is_float())


def _is_json_type(dtype: Any) -> bool:
    if dtype == pl.Struct:
        return all(_is_json_type(field.dtype) for field in dtype.fields)
    if dtype == pl.List:
        return _is_json_type(dtype.inner)
    return bool(dtype in (pl.String, *_JSON_SCALARS) or dtype.is_integer() or dtype.is_float())


def create_import(
    project: Project,
    name: str,
    schema: Mapping[str, Any],
    fields: FieldMapping,
    label_column: str | None = None,
    repeats: int = 0,
) -> int:
    """Register an import whose rows have this Polars `schema`, and return its id.

    `repeats` counts the records that are not stored because another file had the same rows.
    """
    statement = (
        "INSERT INTO imports (name, time, columns, fields, last_judgement, repeats) "
        "SELECT ?, ?, ?, ?, coalesce(max(id), 0), ? FROM judgements"
    )
    values = name, time.time(), _encode_schema(schema, label_column), json.dumps(fields), repeats
    return int(project.database.execute(statement, values).lastrowid or 0)


def field_mappings(project: Project) -> list[FieldMapping]:
    """Return the distinct field mappings of the project's imports."""
    query = "SELECT DISTINCT fields FROM imports WHERE NOT undone"
    return [json.loads(fields) for (fields,) in project.database.execute(query)]


def imports_with_mapping(project: Project, fields: FieldMapping) -> set[int]:
    """Return the ids of the imports that have this field mapping."""
    imports = project.database.execute("SELECT id, fields FROM imports WHERE NOT undone")
    return {import_id for import_id, stored in imports if json.loads(stored) == fields}


def column_names(project: Project) -> list[str]:
    """Return the columns of all imports that have rows."""
    query = (
        "SELECT columns FROM imports WHERE EXISTS (SELECT 1 FROM rows WHERE import = imports.id)"
    )
    schemas = (
        pl.read_parquet_schema(io.BytesIO(blob)) for (blob,) in project.database.execute(query)
    )
    return list(dict.fromkeys(chain.from_iterable(schemas)))


def label_columns(project: Project) -> set[str]:
    """Return the columns that imports have read labels from."""
    blobs = project.database.execute("SELECT DISTINCT columns FROM imports WHERE NOT undone")
    return set(filter(None, (_decode_label_column(blob) for (blob,) in blobs)))


def set_cells(project: Project, import_id: int, row_ids: list[int], column: pl.Series) -> None:
    """Write a column's cells into these rows of an import, adding the column if it is new."""
    blob = project.query_value("SELECT columns FROM imports WHERE id = ?", import_id)
    schema = _decode_schema(blob)
    name = look_up(schema, column.name) or column.name
    if schema.get(name, pl.Null) not in (pl.Null, column.dtype):
        # The stored cells need no change, since any JSON value can be read as text.
        column = as_text(column)
    schema[name] = column.dtype
    blob = _encode_schema(schema, _decode_label_column(blob))
    project.database.execute("UPDATE imports SET columns = ? WHERE id = ?", [blob, import_id])
    patches = to_json_lines(pl.DataFrame([column.rename(name)]))
    statement = "UPDATE rows SET cells = json_patch(cells, ?) WHERE id = ?"
    project.database.executemany(statement, zip(patches, row_ids, strict=True))


def to_json_lines(frame: pl.DataFrame) -> list[str]:
    """Return each row as the JSON object that is stored for it."""
    return [line for part in frame.iter_slices() for line in part.write_ndjson().split("\n")[:-1]]


def read_rows_with_refs(
    project: Project, documents: Iterable[int]
) -> tuple[pl.DataFrame, list[RowRef]]:
    """Return all rows of these documents and of those merged into them, with each row's ids."""
    merges = project.merges()
    wanted = set(documents)
    selected = list(wanted.union(merged for merged in merges if merges[merged] in wanted))
    query = (
        "SELECT id, import, document FROM rows "
        "WHERE document IN (SELECT value FROM json_each(?)) ORDER BY +import, id"
    )
    refs = [
        RowRef(row_id, import_id, merges.get(document, document))
        for row_id, import_id, document in project.database.execute(query, [json.dumps(selected)])
    ]
    frame, _ = read_rows(project, one_per_document=False, documents=selected, with_removed=True)
    return frame, refs


def read_rows(
    project: Project,
    *,
    one_per_document: bool,
    documents: list[int] | None = None,
    with_removed: bool = False,
) -> tuple[pl.DataFrame, pl.Series]:
    """Return stored rows with their imported columns, and the document id of each row.

    With `one_per_document`, the result has each document's main row, in document order, and also
    a column for each of the project's fields. Otherwise it has every row, in import order, and a
    merged document's rows belong to the document that it was merged into.
    `documents` limits the result to the rows of those documents.

    The rows of removed documents are left out, unless `with_removed`. With `one_per_document`, a
    blank row stands in for each that is missing, so that positions still equal document ids.
    """
    query, parameters = _rows_query(one_per_document, documents, with_removed)
    frames = []
    row_documents: list[int] = []
    spellings: dict[str, str] = {}
    with project.read_transaction() as database:
        for import_id, blob, fields in database.execute("SELECT id, columns, fields FROM imports"):
            rows = database.execute(query, [*parameters, import_id]).fetchall()
            if not rows:
                continue
            row_documents += [document for document, _ in rows]
            lines = b"\n".join(cells for _, cells in rows)
            frame = pl.read_ndjson(lines, schema=_decode_schema(blob))
            if one_per_document:
                field_columns = as_fields(frame, json.loads(fields))
                frame = pl.DataFrame(frame.to_dict() | field_columns.to_dict())
            frames.append(_unify_column_case(frame, spellings))
        merges = {} if one_per_document else project.merges()
        missing = (
            _documents_without_rows(project, documents, with_removed) if one_per_document else []
        )
        if missing:
            blanks = pl.repeat("", len(missing), eager=True)
            fields = project.settings().fields or ["text"]
            frames.append(
                _unify_column_case(pl.DataFrame(dict.fromkeys(fields, blanks)), spellings)
            )
            row_documents += missing
    frame = _concat_imports(frames)
    document_ids = pl.Series(row_documents, dtype=pl.Int64).replace(merges)
    # All feed items share one import, so their ids can lie between those of other imports.
    if one_per_document and not document_ids.is_sorted():
        order = document_ids.arg_sort()
        return frame[order], document_ids[order]
    return frame, document_ids


def _documents_without_rows(
    project: Project, documents: list[int] | None, with_removed: bool
) -> list[int]:
    query = "SELECT document FROM removed" + (" WHERE reason != 'removed'" if with_removed else "")
    missing = {document for (document,) in project.database.execute(query)}
    return sorted(missing if documents is None else missing.intersection(documents))


def _rows_query(
    one_per_document: bool, documents: list[int] | None, with_removed: bool
) -> tuple[str, list[str]]:
    """Return the query for the rows of one import, and its parameters before the import's id."""
    if documents is None:
        condition = "import = ?"
        parameters = []
    else:
        # The unary plus disables the index on `import`, which would scan all of its rows.
        condition = "document IN (SELECT value FROM json_each(?)) AND +import = ?"
        parameters = [json.dumps(documents)]
    if not with_removed:
        condition += f" AND {NOT_REMOVED}"
    if one_per_document:
        condition += " AND id = (SELECT row FROM documents WHERE id = document)"
    query = f"SELECT document, CAST(cells AS BLOB) FROM rows WHERE {condition} ORDER BY id"
    return query, parameters


def main_row_numbers(project: Project) -> dict[int, int]:
    """Map each document to the position of its main row among all imported rows, from 0."""
    query = (
        "SELECT documents.id, number FROM documents JOIN (SELECT id AS row, "
        "row_number() OVER (ORDER BY import, id) - 1 AS number FROM rows) USING (row)"
    )
    return dict(project.database.execute(query))


def read_document(project: Project, document: int) -> tuple[dict[str, str], dict[str, Any]] | None:
    """Return a document's fields and the other cells of its main row, or None if there is none."""
    row = project.database.execute(
        "SELECT cells, fields FROM documents JOIN rows ON rows.id = row "
        "JOIN imports ON imports.id = rows.import WHERE documents.id = ?",
        [document],
    ).fetchone()
    if row is None:
        return None
    cells, mapping = map(json.loads, row)
    fields = {
        field: "\n".join(value_as_text(cells.get(name)) or "" for name in names)
        for field, names in mapping.items()
    }
    used = {name for names in mapping.values() for name in names}
    others = {name: _objects_to_text(cell) for name, cell in cells.items() if name not in used}
    return fields, others


def _objects_to_text(cell: Any) -> Any:
    items = cell if isinstance(cell, list) else [cell]
    return value_as_text(cell) if any(isinstance(item, dict) for item in items) else cell


def _encode_schema(schema: Mapping[str, Any], label_column: str | None) -> bytes:
    """Serialise a schema as a Parquet file of no rows, with the label column in its metadata."""
    metadata = {} if label_column is None else {"label": label_column}
    schema = {
        name: replace_dtype(dtype, _EMPTY_STRUCT, _STORED_EMPTY_STRUCT)
        for name, dtype in schema.items()
    }
    buffer = io.BytesIO()
    pl.DataFrame(schema=schema).write_parquet(buffer, metadata=metadata)
    return buffer.getvalue()


def _decode_schema(blob: bytes) -> dict[str, Any]:
    return {
        name: replace_dtype(dtype, _STORED_EMPTY_STRUCT, _EMPTY_STRUCT)
        for name, dtype in pl.read_parquet_schema(io.BytesIO(blob)).items()
    }


def _decode_label_column(blob: bytes) -> str | None:
    return pl.read_parquet_metadata(io.BytesIO(blob)).get("label")


def _unify_column_case(frame: pl.DataFrame, spellings: dict[str, str]) -> pl.DataFrame:
    """Spell columns as an earlier import did, where only the letter case differs.

    `spellings` maps each case-folded name to its first spelling, and gains the new names.
    """
    renames = {name: spellings.setdefault(name.casefold(), name) for name in frame.columns}
    return frame.rename({old: new for old, new in renames.items() if new not in frame.columns})


def _concat_imports(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Stack frames. A column whose type differs becomes text, but structs get all their fields."""
    dtypes: dict[str, set[Any]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            dtypes.setdefault(name, set()).update({dtype} - {pl.Null})
    mixed = [
        name
        for name in dtypes
        if len(dtypes[name]) > 1 and not _are_compatible_structs(dtypes[name])
    ]
    frames = [
        frame.with_columns(as_text(frame[name]).rename(name) for name in mixed if name in frame)
        for frame in frames
    ]
    return pl.concat(frames or [pl.DataFrame()], how="diagonal_relaxed")


def _are_compatible_structs(dtypes: set[Any]) -> bool:
    """Return whether these are all structs, or all lists of structs, with a common supertype."""
    if not all(pl.Struct in (dtype, getattr(dtype, "inner", None)) for dtype in dtypes):
        return False
    empty_frames = [pl.DataFrame(schema={"cells": dtype}) for dtype in dtypes]
    try:
        pl.concat(empty_frames, how="vertical_relaxed")
    except pl.exceptions.PolarsError:
        return False
    return len({dtype.base_type() for dtype in dtypes}) == 1
