"""Open a table under the user's options, and decide each column's role: feature or label."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Any, TypeVar, cast

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import find_column, look_up
from tamis.data.columns.ambiguity import (
    check_unambiguous,
    first_duplicate_name,
    record_ambiguous_columns,
)
from tamis.data.columns.nested import add_path_columns, add_path_columns_like
from tamis.data.columns.roles import choose_label, choose_text
from tamis.data.labels.indicators import expand_column_ranges
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.data.reader import Table, layout_options, open_table
from tamis.data.source import Source, SourceOptions
from tamis.errors import TamisError, quoted
from tamis.features.settings import NAMED_KINDS
from tamis.options.unused import among, refuse
from tamis.options.values import Columns, listed, no_such_setting, parsed, whole
from tamis.project.store import Project, is_project

_Options = TypeVar("_Options")
_LAYOUT_OPTIONS = ("sheet", "encoding", "separator", "header_row")
LABEL_OPTIONS = ("label", "label_separator", "label_depth")
_MAX_LABEL_DEPTH = 1_000
# A repeated header cell may be padded with this many spaces or byte order marks.
_MAX_HEADER_PADDING = 9


@dataclass(frozen=True)
class Reading:
    """The options that say how to read a table. See `tamis.train`."""

    text: Columns = None
    category: Columns = None
    url: Columns = None
    label: Columns = None
    label_separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    label_depth: int | None = None

    def depth(self) -> int | None:
        """Return `label_depth`, validated."""
        depth: int | None = parsed("label_depth", self.label_depth, whole(1, _MAX_LABEL_DEPTH))
        return depth

    def layout(self) -> "Reading":
        """Return the options for a second file: the same, but with no column named."""
        return _Shared(**vars(self) | dict.fromkeys((*NAMED_KINDS, "label")))

    def shared_by(self, *files: Any) -> "Reading":
        """Return the options for all the files of one command.

        A layout option, such as `sheet`, is refused only if it applies to none of their formats.
        """
        unused = {name: getattr(self, name) for name in _LAYOUT_OPTIONS}
        unused = {name: value for name, value in unused.items() if value is not None}
        if unused:
            for data in files:
                used = set() if is_project(data) else layout_options(data)
                unused = {name: unused[name] for name in unused if name not in used}
            name = files[0] if isinstance(files[0], str | PathLike) else "this data"
            refuse(unused, f"on the format of {'standard input' if name == '-' else name}")
        return _Shared(**vars(self))

    def open(
        self, data: Any, others: Sequence[str | None] = (), *, streamed: bool = False
    ) -> Table:
        """Open a file, frame or project. `others` are more column names to find the header by."""
        if isinstance(data, Table):
            return replace(data, source=replace(data.source, notes=list(data.source.notes)))
        self.shared_by(data)
        if is_project(data):
            from tamis.project.annotations import AnnotationLog
            from tamis.project.tables import open_project_documents

            with Project(data) as project, project.read_transaction():
                return open_project_documents(project, AnnotationLog(project))
        expected = [name for names in (*self._roles().values(), others) for name in names if name]
        layout = self.encoding, self.separator, self.sheet, self.header_row
        table = open_table(data, SourceOptions(*layout, tuple(expected), streamed))
        if table.source.spool is not None:
            # The format of a pipe is known only once it has been read from.
            used = layout_options(table.source.spool.path)
            unused = [name for name in _LAYOUT_OPTIONS if name not in used]
            refuse(among(vars(self), *unused), f"on the format of {data}")
        record_ambiguous_columns(table.first, table.source, expected)
        first = add_path_columns(table.first, expected)
        return Table(
            table.source, first, (add_path_columns_like(frame, first) for frame in table.rest)
        )

    def whole(self, data: Any, others: Sequence[str | None] = ()) -> tuple[pl.DataFrame, Source]:
        """Read all rows into memory. A table with no rows is an error."""
        table = self.open(data, others)
        frame = table.read_all()
        require_rows(frame, table.source)
        return frame, table.source

    def named(self, frame: pl.DataFrame, source: Source) -> dict[str, list[str]]:
        """Return the columns that the options name for each role, as the table spells them."""
        requested = self._roles()
        requested["label"] = expand_column_ranges(requested["label"], frame.columns)
        roles = {
            role: list(dict.fromkeys(_find_named_column(frame, source, name) for name in names))
            for role, names in requested.items()
        }
        for role, names in roles.items():
            check_unambiguous(source, role, names)
        return roles

    def _roles(self) -> dict[str, list[str]]:
        return {role: listed(getattr(self, role)) for role in (*NAMED_KINDS, "label")}


class _Shared(Reading):
    """Options already checked against all of a command's files, so no single file refuses them."""

    def shared_by(self, *files: Any) -> Reading:
        return self


def _find_named_column(frame: pl.DataFrame, source: Source, name: str) -> str:
    """Find a column by name. Where a header repeats, `NAME_1` means the first of those columns."""
    merged = {first_duplicate_name(column): column for column in source.duplicate_headers}
    if look_up(frame.columns, name) is None and (header := look_up(merged, name)):
        return merged[header]
    return find_column(frame.columns, name, source.name)


def find_non_header_rows(frame: pl.DataFrame, source: Source, names: Sequence[str]) -> pl.Series:
    """Return a mask that is False for rows that repeat the header, as concatenated files do."""
    if not source.spreadsheet:
        return pl.repeat(True, frame.height, eager=True)
    equals_header = []
    for name in names:
        starts = as_text(frame[name]).str.head(len(name) + _MAX_HEADER_PADDING)
        equals_header.append(starts.str.strip_chars(" \ufeff").eq_missing(name))
    return pl.select(~pl.all_horizontal(equals_header)).to_series()


def require_rows(frame: pl.DataFrame, source: Source) -> None:
    """Raise an error if the table has a header but no rows."""
    if not frame.height:
        raise TamisError(
            f"{source.name} has no rows under {quoted(frame.columns)}. "
            "Add rows, or name another file."
        )


def only_reading(options: dict[str, Any]) -> Reading:
    """Build the `Reading` for a function that takes no other options."""
    known = [field.name for field in fields(Reading)]
    if unknown := options.keys() - known:
        raise no_such_setting(min(unknown), known)
    return Reading(**options)


def take_options(kind: type[_Options], options: dict[str, Any]) -> _Options:
    """Move the options that the dataclass `kind` has out of `options`."""
    names = [field.name for field in fields(cast(Any, kind))]
    return kind(**{name: options.pop(name) for name in names if name in options})


def resolve_field_columns(
    frame: pl.DataFrame, source: Source, reading: Reading, reserved: list[str]
) -> dict[str, list[str]]:
    """Return the columns of each role, detecting the text column if none was named.

    The label is not detected: it is there only if it was named. `reserved` columns are never
    chosen.
    """
    frame = drop_non_data_rows(frame, source.subheaders)
    roles = reading.named(frame, source)
    if source.project is not None and not any(roles[kind] for kind in NAMED_KINDS):
        roles |= source.project.columns
    if not roles["text"]:
        taken = _list_taken_columns(roles, reserved)
        has_other_fields = bool(roles["category"] or roles["url"])
        format_texts = [name for name in source.text_columns if name not in taken]
        # Hide later columns of the same name, so that the user gets the clearer error, about a
        # repeated header, and not the one about two possible text columns.
        taken += [name for names in source.ambiguous_columns for name in names[1:]]
        roles["text"] = format_texts or choose_text(
            frame, source.name, taken, optional=has_other_fields
        )
        check_unambiguous(source, "text", roles["text"])
    return roles


def resolve_roles(
    frame: pl.DataFrame, source: Source, reading: Reading, reserved: list[str]
) -> dict[str, list[str]]:
    """Return the columns of each role, detecting both the text and the label where not named."""
    if source.texts_only:
        raise TamisError(
            f"{source.name} has one text a line and no labels. Give a table with a label column, "
            "start each line with __label__name, or train with --classes."
        )
    roles = resolve_field_columns(frame, source, reading, reserved)
    if not roles["label"]:
        roles["label"] = [choose_label(frame, source.name, _list_taken_columns(roles, reserved))]
    return roles


def _list_taken_columns(roles: dict[str, list[str]], reserved: list[str]) -> list[str]:
    return [name for names in (*roles.values(), reserved) for name in names]
