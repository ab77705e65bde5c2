"""Print results to standard output, and notes and progress to standard error."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from tamis.progress import FINISHED

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress
    from rich.progress import TaskID

    from tamis.results.base import Result

# Short jobs show no progress, and so never pay for importing Rich.
_SECONDS_BEFORE_BAR = 0.5
_SECONDS_BETWEEN_LINES = 2.0


def run_and_show(
    function: Callable[..., Result],
    options: dict[str, Any],
    *,
    unsaved_note: str = "",
    suggest_report: bool = False,
) -> None:
    """Call a library function with a progress display, and print its result.

    `unsaved_note` is shown if no output was named. `suggest_report` is for results that are
    best read as charts.
    """
    as_json = options.pop("json", False)
    with ProgressDisplay() as progress:
        result = function(**options, progress=progress)
    if unsaved_note and "output" not in options:
        result.notes.append(unsaved_note)
    show_result(result, as_json)
    show_report_paths(options, suggest=suggest_report and not as_json)


def show_result(result: Result, as_json: bool, *, notes_only: bool = False) -> None:
    """Print a result's notes, and then the result as text or JSON."""
    from tamis.report.blocks import render_text

    if result.notes:
        print(render_text(result.notes), file=sys.stderr)
    if as_json:
        print(json.dumps(result.to_dict(), default=str))
    elif not notes_only:
        print(render_text(result.blocks()), flush=True)


def show_report_paths(options: dict[str, Any], *, suggest: bool = False) -> None:
    """Say where the report and the charts were saved, or how to get them."""
    paths = [options[name] for name in ("report", "charts") if name in options]
    if paths:
        print(f"Saved {' and '.join(paths)}.", file=sys.stderr)
    elif suggest:
        print("For charts, add --report report.html.", file=sys.stderr)


class ProgressDisplay:
    """A progress callback that draws a bar on a terminal, and writes occasional lines to a log.

    With `streams_results`, rows go to standard output meanwhile. If that is the terminal too,
    there is no bar, since the two would overwrite each other.
    """

    def __init__(self, *, streams_results: bool = False) -> None:
        self._may_draw = not (streams_results and sys.stdout.isatty())
        self._last_shown = time.monotonic()
        self._bar: tuple[RichProgress, TaskID] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._remove_bar()

    def __call__(self, task: str, share: float | None) -> None:
        waited = time.monotonic() - self._last_shown
        if task == FINISHED:
            self._remove_bar()
        elif not sys.stderr.isatty():
            if waited > _SECONDS_BETWEEN_LINES:
                print(task if share is None else f"{task} ({share:.0%})", file=sys.stderr)
                self._last_shown = time.monotonic()
        elif self._bar is not None:
            bar, task_id = self._bar
            bar.update(task_id, description=task, completed=share, total=share and 1)
        elif self._may_draw and (share is None or (share < 1 and waited > _SECONDS_BEFORE_BAR)):
            self._start_bar(task, share)

    def _start_bar(self, task: str, share: float | None) -> None:
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        task_id = bar.add_task(task, total=share and 1)
        bar.update(task_id, completed=share)
        self._bar = bar, task_id
        bar.start()

    def _remove_bar(self) -> None:
        if self._bar is not None:
            self._bar[0].stop()
            self._bar = None
