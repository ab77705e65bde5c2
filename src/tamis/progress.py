"""How a function tells its caller what it is doing."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float | None], None]
"""Told what is being done and, if that is known, the share of it that is done."""


def no_progress(task: str, share: float | None) -> None:
    """Report no progress."""
