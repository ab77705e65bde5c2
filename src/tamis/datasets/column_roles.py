"""The options that say how to read a table, and the roles that its columns get under them."""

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
_LAYOUT = ("sheet", "encoding", "separator", "header_row")
LABEL_OPTIONS = ("label", "label_separator", "label_depth")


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
        depth: int | None = parsed("label_depth", self.label_depth, whole(1, 1_000))
        return depth

    def layout(self) -> "Reading":
        """For another file, whose columns are found by the usual rules."""
        return _Shared(**vars(self) | dict.fromkeys((*NAMED_KINDS, "label")))

    def shared_by(self, *files: Any) -> "Reading":
        """For the files of one command. Each option of layout must suit one of their formats."""
        if given := {name: value for name in _LAYOUT if (value := getattr(self, name)) is not None}:
            for data in files:
                used = set() if is_project(data) else layout_options(data)
                given = {name: given[name] for name in given if name not in used}
            name = files[0] if isinstance(files[0], str | PathLike) else "this data"
            refuse(given, f"on the format of {'standard input' if name == '-' else name}")
        return _Shared(**vars(self))

    def open(
        self, data: Any, others: Sequence[str | None] = (), *, streamed: bool = False
    ) -> Table:
        """`others` are more column names that help to find the header."""
        if isinstance(data, Table):
            return replace(data, source=replace(data.source, notes=list(data.source.notes)))
        self.shared_by(data)
        if is_project(data):
            from tamis.project.annotations import AnnotationLog
            from tamis.project.tables import open_project_documents

            with Project(data) as project, project.reading():
                return open_project_documents(project, AnnotationLog(project))
        expected = [name for names in (*self._roles().values(), others) for name in names if name]
        layout = self.encoding, self.separator, self.sheet, self.header_row
        table = open_table(data, SourceOptions(*layout, tuple(expected), streamed))
        if table.source.spool is not None:
            # The format of a pipe is known only now.
            used = layout_options(table.source.spool.path)
            idle = [name for name in _LAYOUT if name not in used]
            refuse(among(vars(self), *idle), f"on the format of {data}")
        record_ambiguous_columns(table.first, table.source, expected)
        first = add_path_columns(table.first, expected)
        return Table(
            table.source, first, (add_path_columns_like(frame, first) for frame in table.rest)
        )

    def whole(self, data: Any, others: Sequence[str | None] = ()) -> tuple[pl.DataFrame, Source]:
        """All rows, of which there is at least one."""
        table = self.open(data, others)
        require_rows(frame := table.read_all(), table.source)
        return frame, table.source

    def named(self, frame: pl.DataFrame, source: Source) -> dict[str, list[str]]:
        """The columns that options name for each role, as the table spells them."""
        asked = self._roles()
        asked["label"] = expand_column_ranges(asked["label"], frame.columns)
        roles = {
            role: list(dict.fromkeys(_column(frame, source, name) for name in names))
            for role, names in asked.items()
        }
        for role, names in roles.items():
            check_unambiguous(source, role, names)
        return roles

    def _roles(self) -> dict[str, list[str]]:
        return {role: listed(getattr(self, role)) for role in (*NAMED_KINDS, "label")}


class _Shared(Reading):
    """For one of several files, of which another may be what an option of layout is for."""

    def shared_by(self, *files: Any) -> Reading:
        return self


def _column(frame: pl.DataFrame, source: Source, name: str) -> str:
    firsts = {first_duplicate_name(one): one for one in source.duplicate_headers}
    if look_up(frame.columns, name) is None and (first := look_up(firsts, name)):
        return firsts[first]
    return find_column(frame.columns, name, source.name)


def find_non_header_rows(frame: pl.DataFrame, source: Source, names: Sequence[str]) -> pl.Series:
    """Which rows to keep. Files that were joined end to end repeat their header."""
    if not source.spreadsheet:
        return pl.repeat(True, frame.height, eager=True)
    repeated = [
        as_text(frame[name]).str.head(len(name) + 9).str.strip_chars(" \ufeff").eq_missing(name)
        for name in names
    ]
    return pl.select(~pl.all_horizontal(repeated)).to_series()


def require_rows(frame: pl.DataFrame, source: Source) -> None:
    if not frame.height:
        raise TamisError(
            f"{source.name} has no rows under {quoted(frame.columns)}. "
            "Add rows, or name another file."
        )


def only_reading(options: dict[str, Any]) -> Reading:
    """For a function that takes no other options."""
    known = [one.name for one in fields(Reading)]
    for name in options.keys() - known:
        raise no_such_setting(name, known)
    return Reading(**options)


def take_options(kind: type[_Options], options: dict[str, Any]) -> _Options:
    """Move the options that the dataclass `kind` has out of `options`."""
    names = [one.name for one in fields(cast(Any, kind))]
    return kind(**{name: options.pop(name) for name in names if name in options})


def resolve_field_columns(
    frame: pl.DataFrame, source: Source, reading: Reading, others: list[str]
) -> dict[str, list[str]]:
    """The columns of each role. The label is there only if it was named."""
    frame, roles = drop_non_data_rows(frame, source.subheaders), reading.named(frame, source)
    if source.project is not None and not any(roles[kind] for kind in NAMED_KINDS):
        roles |= source.project.columns
    if not roles["text"]:
        taken, optional = _taken(roles, others), bool(roles["category"] or roles["url"])
        known = [name for name in source.text_columns if name not in taken]
        # The error for a repeated header is plainer than that for a second text.
        taken += [name for names in source.ambiguous_columns for name in names[1:]]
        roles["text"] = known or choose_text(frame, source.name, taken, optional=optional)
        check_unambiguous(source, "text", roles["text"])
    return roles


def resolve_roles(
    frame: pl.DataFrame, source: Source, reading: Reading, others: list[str]
) -> dict[str, list[str]]:
    if source.texts_only:
        raise TamisError(
            f"{source.name} has one text a line and no labels. Give a table with a label column, "
            "start each line with __label__name, or train with --classes."
        )
    roles = resolve_field_columns(frame, source, reading, others)
    roles["label"] = roles["label"] or [choose_label(frame, source.name, _taken(roles, others))]
    return roles


def _taken(roles: dict[str, list[str]], others: list[str]) -> list[str]:
    return [name for names in (*roles.values(), others) for name in names]
