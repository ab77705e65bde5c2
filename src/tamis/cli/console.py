"""Results go to standard output; notes and progress, to standard error."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tamis.report.result import Result

# Short jobs show no progress, and so never pay for importing Rich.
_SECONDS_BEFORE_BAR, _SECONDS_BETWEEN_LINES = 0.5, 2.0


def show(result: Result, as_json: bool, *, notes_only: bool = False) -> None:
    from tamis.report.blocks import render_text

    if result.notes:
        print(render_text(result.notes), file=sys.stderr)
    if as_json:
        print(json.dumps(result.to_dict(), default=str))
    elif not notes_only:
        print(render_text(result.blocks()), flush=True)


def show_pictures(options: dict[str, Any], *, suggest: bool = False) -> None:
    saved = [options[name] for name in ("report", "charts") if name in options]
    if saved:
        print(f"Saved {' and '.join(saved)}.", file=sys.stderr)
    elif suggest:
        print("For charts, add --report report.html.", file=sys.stderr)


@contextmanager
def showing_progress(
    *, beside_results: bool = False
) -> Iterator[Callable[[str, float | None], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    last = time.monotonic()
    bar: Any = None

    def update(task: str, share: float | None) -> None:
        nonlocal last, bar
        waited = time.monotonic() - last
        if not sys.stderr.isatty():
            if waited > _SECONDS_BETWEEN_LINES:
                print(task if share is None else f"{task} ({share:.0%})", file=sys.stderr)
                last = time.monotonic()
        elif bar is not None:
            bar.update(0, description=task, completed=share, total=share and 1)
        elif (share is None or (share < 1 and waited > _SECONDS_BEFORE_BAR)) and not (
            beside_results and sys.stdout.isatty()
        ):
            from rich import console, progress

            columns = (
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
            )
            terminal = console.Console(stderr=True)
            bar = stack.enter_context(
                progress.Progress(*columns, console=terminal, transient=True, redirect_stdout=False)
            )
            bar.add_task(task, completed=share or 0, total=share and 1)

    with ExitStack() as stack:
        yield update
