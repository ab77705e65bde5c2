"""The files that a command was asked for: checked before its work, and written after it."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from tamis.data.columns.nested import drop_path_columns
from tamis.data.files import AnyPath, check_output, missing_file_error, uncompressed_name
from tamis.data.origin import Origin
from tamis.data.shards.reader import find_shards
from tamis.data.writer import (
    OUTPUT_SUFFIXES,
    escapes_formulas,
    output_format,
    supports_lists,
    write_table,
)
from tamis.errors import TamisError
from tamis.options.unused import refuse
from tamis.report.result import Result

if TYPE_CHECKING:
    from tamis.model.fitted import FittedModel

_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Each is None unless it is wanted."""

    table: AnyPath | None = None
    model: AnyPath | None = None
    report: AnyPath | None = None
    charts: AnyPath | None = None
    raw: bool = False

    def check(self, *inputs: Any) -> None:
        """Refuse, before any work is done, what could not be read or written at the end."""
        self._check_names()
        paths = [path for one in inputs for path in getattr(find_shards(one), "paths", [one])]
        for name in paths:
            # Not resolved, since the link from /dev/stdin to a pipe leads to no path.
            named = isinstance(name, str | PathLike) and name != "-"
            if named and not Path(name).expanduser().exists():
                raise missing_file_error(name)
        files = [name for name in (self.table, self.model, self.report) if name is not None]
        for name in files:
            check_output(name, paths)
        check_distinct(*files)
        if self.charts is not None and not _path(self.charts).is_dir():
            if _path(self.charts).exists():
                raise TamisError(f"{self.charts} is a file. Name a folder for the charts.")
            check_output(self.charts)

    @property
    def has_lists(self) -> bool:
        """Whether a cell of the table can hold a list."""
        return self.table is None or supports_lists(output_format(self.table))

    def save_table(self, frame: pl.DataFrame, origin: Origin | None = None) -> str | None:
        """Returns the name under which it was saved."""
        if self.table is None:
            return None
        frame = frame if origin is None else origin.with_index(frame)
        write_table([drop_path_columns(frame)], self.table, raw=self.raw, origin=origin)
        return str(self.table)

    def save_model(self, model: FittedModel, *, bundle: bool = False) -> Path | None:
        if self.model is None:
            return None
        from tamis.model.serialization.writer import save

        save(model, self.model, bundle=bundle)
        return Path(self.model).expanduser()

    def save_pictures(self, result: _Result) -> _Result:
        if self.report is not None:
            result.save_report(self.report)
        if self.charts is not None:
            result.save_charts(self.charts)
        return result

    def _check_names(self) -> None:
        for name in (self.table, self.model):
            if not isinstance(name, str | PathLike | None):
                raise TamisError(
                    f"The output is a {type(name).__name__}, where the name of a file belongs. "
                    "The labels are a column of the table. For texts X and labels y, use "
                    "tamis.Classifier().fit(X, y)."
                )
        if self.table is not None:
            check_raw(self.raw, self.table)
        if uncompressed_name(str(self.model)).endswith(OUTPUT_SUFFIXES) or str(self.model) == "-":
            raise TamisError(f"{self.model} is no name for a model. Name it like model.tamis.")
        if self.report is not None and Path(self.report).suffix.lower() not in (".html", ".htm"):
            raise TamisError(
                f"A report is a web page, so end {self.report} in .html. "
                "For pictures, give --charts FOLDER."
            )


def check_raw(raw: bool, *outputs: AnyPath | None) -> None:
    """This also refuses a name with no known format."""
    guarded = [escapes_formulas(name) for name in outputs if name is not None]
    if guarded and not any(guarded):
        refuse({"raw": raw}, "except on CSV and TSV")


def check_distinct(*outputs: AnyPath | None) -> None:
    paths = [_path(name) for name in outputs if name is not None]
    for name in outputs:
        if name is not None and paths.count(_path(name)) > 1:
            raise TamisError(f"{name} is named for two outputs. Give each its own name.")


def _path(name: AnyPath) -> Path:
    return Path(name).expanduser().resolve()
