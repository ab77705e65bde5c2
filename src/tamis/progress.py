"""The callback through which a long function reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float | None], None]
"""Called with the current task and the share of it that is done, or None if that is unknown."""

FINISHED = "Finished"
"""The last task of a function that goes on running with no more progress to report."""


def no_progress(task: str, share: float | None) -> None:
    """Report no progress."""
