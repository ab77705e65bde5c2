"""The base class of what the commands return."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tamis.data.files import AnyPath
from tamis.report.blocks import Block, render_text, to_json_safe


class Result:
    """What a command returns. It prints well, and renders in a notebook."""

    title = "tamis"
    notes: list[str]
    """What tamis noticed or decided on the way."""

    def blocks(self) -> list[Block]:
        """What the terminal shows."""
        raise NotImplementedError

    def details(self) -> list[Block]:
        """What a report adds."""
        return []

    def page(self) -> list[Block]:
        """All that a report shows."""
        return [*self.blocks(), *self.details()]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return to_json_safe(vars(self))

    def save_report(self, path: AnyPath) -> None:
        """Write one HTML file that needs no network."""
        from tamis.report.page import write_page

        write_page(self.title, [*self.notes, *self.page()], path)

    def save_charts(self, folder: AnyPath, formats: Sequence[str] = ("png", "svg")) -> list[Path]:
        """Write each chart of the report into `folder`, and return the files."""
        from tamis.report.page import write_charts

        return write_charts(self.details(), folder, formats)

    def __repr__(self) -> str:
        return render_text([*self.notes, *self.blocks()])

    def _repr_html_(self) -> str:
        from tamis.report.page import for_notebook

        return for_notebook(self.title, [*self.notes, *self.page()])
