"""Find, in a new table, the columns that a trained model reads."""

import polars as pl

from tamis.api.reading import Reading
from tamis.data.names import LABEL_NAME, look_up
from tamis.data.roles import match_fields
from tamis.data.source import Source
from tamis.errors import TamisError, counted, quoted
from tamis.features.settings import Field, columns_by_kind
from tamis.model.options import listed

FieldColumns = dict[str, list[str]]
"""For each column that a model was trained on, the table's columns to read in its place."""


def field_columns(
    fields: list[Field],
    label: str | None,
    frame: pl.DataFrame,
    source: Source,
    reading: Reading,
    reader: str = "model",
) -> FieldColumns:
    named = reading.named(frame, source)
    found: FieldColumns = {}
    for kind, wanted in columns_by_kind(fields).items():
        if named[kind]:
            found |= _assigned(wanted, named[kind], kind, reader)
    rest = {field.column: field.kind for field in fields if field.column not in found}
    if source.bare and len(rest) > 1:
        source.notes.append(f"The model reads {quoted(rest)}. Each line stands for all its texts.")
        return {name: ["text"] if kind == "text" else [] for name, kind in rest.items()}
    label = look_up(frame.columns, label or LABEL_NAME)
    taken = [*listed(label), "prediction", *(name for names in named.values() for name in names)]
    for name, column in match_fields(frame, source.name, rest, taken).items():
        found[name] = [column]
    for name, columns in found.items():
        if not source.bare and look_up(columns, name) is None:
            source.notes.append(f"Read {quoted(columns)} as the {reader}'s {quoted([name])}.")
    return found


def _assigned(wanted: list[str], given: list[str], kind: str, reader: str) -> FieldColumns:
    """Pair the columns that an option names with the model's: by name, or else in order."""
    if kind == "text" and len(wanted) == 1:
        return {wanted[0]: given}
    if len(given) != len(wanted):
        names = f" ({quoted(wanted)})" if wanted else ""
        raise TamisError(
            f"The {reader} reads {counted(len(wanted), kind + ' column')}{names}. "
            f"Give --{kind} once for each, or not at all."
        )
    by_name = {name: listed(look_up(given, name)) for name in wanted}
    return by_name if all(by_name.values()) else dict(zip(wanted, map(listed, given), strict=True))
