"""The interface for running jobs on other machines. `tamis.distributed` implements it with Ray."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Cluster(Protocol):
    """A compute cluster."""

    def map_in_order(
        self, work: Callable[[Any, _Job], _Result], shared: Any, jobs: Iterable[_Job]
    ) -> Iterator[_Result]:
        """Yield `work(shared, job)` for each job, in order. A job may be run more than once."""


current_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
"""The cluster that runs the calling thread's jobs, or None to run them on this machine."""
