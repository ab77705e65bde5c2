"""Try other values for constants inside tamis, which no option reaches."""

from contextlib import AbstractContextManager
from types import ModuleType
from unittest.mock import patch


def override(module: ModuleType, name: str, value: object) -> AbstractContextManager:
    """Return a context in which a constant has another value.

    The name is checked now, so a renamed constant fails on import and not an hour into a run.
    """
    getattr(module, name)
    return patch.object(module, name, value)
