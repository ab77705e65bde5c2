"""Find, in a new table, the columns that a trained model reads."""

from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from tamis.data.column_names import LABEL_NAME, look_up
from tamis.data.columns.ambiguity import check_unambiguous
from tamis.data.columns.roles import match_fields
from tamis.data.name_hints import name_hint, reference_columns
from tamis.data.source import Source
from tamis.datasets.column_roles import Reading
from tamis.errors import TamisError, counted, quoted
from tamis.features.settings import Field, columns_by_kind
from tamis.model.vocabulary_match import matches_vocabulary
from tamis.options.values import listed

if TYPE_CHECKING:
    from tamis.model.training.learners import Model

FieldColumns = dict[str, list[str]]
"""For each column that a model was trained on, the table's columns to read in its place."""


def match_field_columns(
    fields: list[Field],
    label: str | None,
    frame: pl.DataFrame,
    source: Source,
    reading: Reading,
    reader: str = "model",
    model: "Model | None" = None,
) -> FieldColumns:
    """With a `model`, a column of another name is read only if its words look like the model's."""
    named = reading.named(frame, source)
    found: FieldColumns = {}
    for kind, wanted in columns_by_kind(fields).items():
        if named[kind] and not _lacks_only_abstract(wanted, named[kind], frame):
            found |= _assigned(wanted, named[kind], kind, reader)
    rest = {field.column: field.kind for field in fields if field.column not in found}
    if source.texts_only and len(rest) > 1:
        source.notes.append(f"The model reads {quoted(rest)}. Each line stands for all its texts.")
        return {name: ["text"] if kind == "text" else [] for name, kind in rest.items()}
    label = look_up(frame.columns, label or LABEL_NAME)
    taken = [*listed(label), "prediction", *named["label"], *chain(*found.values())]
    like = None if model is None or source.texts_only else partial(matches_vocabulary, model)
    for name, column in match_fields(frame, source.name, rest, taken, like, reader).items():
        found[name] = listed(column)
        check_unambiguous(source, rest[name], found[name])
    for name, columns in found.items():
        if not columns:
            source.notes.append(f"{source.name} has no abstracts, so only its titles are read.")
        elif not source.texts_only and look_up(columns, name) is None:
            source.notes.append(f"Read {quoted(columns)} as the {reader}'s {quoted([name])}.")
    return found


def _assigned(wanted: list[str], given: list[str], kind: str, reader: str) -> FieldColumns:
    """Pair the columns that an option names with the model's: by name or kind, or else in order."""
    if kind == "text" and len(wanted) == 1:
        return {wanted[0]: given}
    if len(given) != len(wanted):
        names = f" ({quoted(wanted)})" if wanted else ""
        raise TamisError(
            f"The {reader} reads {counted(len(wanted), kind + ' column')}{names}. "
            f"Give --{kind} once for each, or not at all."
        )
    by_name = {name: listed(look_up(given, name)) for name in wanted}
    if all(by_name.values()):
        return by_name
    if kind == "text" and len(wanted) == 2 and _headings(wanted) == _headings(given)[::-1]:
        given = given[::-1] if sum(_headings(wanted)) == 1 else given
    return dict(zip(wanted, map(listed, given), strict=True))


def _headings(names: list[str]) -> list[bool]:
    return [name_hint(name) == "heading" for name in names]


def _lacks_only_abstract(wanted: list[str], given: list[str], frame: pl.DataFrame) -> bool:
    """Whether the titles were named, in an export of references that has no abstracts."""
    titles = list(reference_columns(frame.columns).values())
    return len(reference_columns(wanted)) == 2 and len(given) == 1 and given == titles
