"""The report and the charts that a command was asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from tamis.data.files import AnyPath, check_output, unpacked_name
from tamis.data.shards import shards_of
from tamis.data.writing import SUFFIXES
from tamis.errors import TamisError
from tamis.project.store import is_project
from tamis.report.blocks import Result

_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True)
class Pictures:
    report: AnyPath | None
    charts: AnyPath | None

    def check(self, inputs: Iterable[Any], output: AnyPath | None = None) -> None:
        """Refuse, before any work is done, what could not be read or written at the end."""
        inputs = [one for name in inputs for one in getattr(shards_of(name), "paths", [name])]
        for name in inputs:
            if isinstance(name, str | PathLike) and name != "-" and not _path(name).exists():
                raise TamisError(f"There is no file {name}. Check the name and the folder.")
        if output is not None:
            check_output(output, inputs)
        if self.report is not None:
            if _path(self.report).suffix.lower() not in (".html", ".htm"):
                raise TamisError(
                    f"A report is a web page, so end {self.report} in .html. "
                    "For pictures, give --charts FOLDER."
                )
            check_output(self.report, inputs)
            if output is not None and _path(output) == _path(self.report):
                raise TamisError(f"{output} is named for two outputs. Give each its own name.")
        if self.charts is not None and not _path(self.charts).is_dir():
            if _path(self.charts).exists():
                raise TamisError(f"{self.charts} is a file. Name a folder for the charts.")
            check_output(self.charts)

    def save(self, result: _Result) -> _Result:
        if self.report is not None:
            result.save_report(self.report)
        if self.charts is not None:
            result.save_charts(self.charts)
        return result


def check_model_name(output: AnyPath | None) -> None:
    if unpacked_name(str(output)).endswith(SUFFIXES) or str(output) == "-":
        raise TamisError(f"{output} is no name for a model. Name it like model.tamis.")
    if is_project(output):
        raise TamisError(
            f"{output} is a project, and its labels would be lost. Choose another name."
        )


def _path(name: AnyPath) -> Path:
    return Path(name).expanduser().resolve()
