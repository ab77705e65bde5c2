"""`tamis.feed`: a function for each of the `tamis feed` commands."""

from typing import TYPE_CHECKING, Any

from tamis.api.following import add, fetch, remove
from tamis.api.following import sources as list

if TYPE_CHECKING:
    from tamis.api.queueing import quality, queue, rules

__all__ = ["add", "fetch", "list", "quality", "queue", "remove", "rules"]


def __getattr__(name: str) -> Any:
    """Fetching runs from cron, and should not pay for importing the model."""
    if name not in __all__:
        raise AttributeError(f"module 'tamis.feed' has no attribute {name!r}")
    from tamis.api import queueing

    return getattr(queueing, name)
