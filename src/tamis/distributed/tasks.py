"""Run jobs as Ray tasks: a few at a time for each core, and again if their worker dies."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import ray
import ray.cloudpickle

from tamis.errors import TamisError, shorten

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_PENDING_JOBS_PER_CORE = 3
_MAX_RETRIES = 10
_cloudpickle: Any = ray.cloudpickle
_worker_cache: dict[str, Any] = {}
"""In a worker: the function and shared data of the latest call, so they are unpickled only once."""


class RayCluster:
    """The `Cluster` protocol, on the Ray cluster that this process has joined."""

    def map_in_order(
        self, work: Callable[[Any, _Job], _Result], shared: Any, jobs: Iterable[_Job]
    ) -> Iterator[_Result]:
        """Yield `work(shared, job)` for each job, in order. A job may be run more than once."""
        call_id = uuid.uuid4().hex
        # Ray fetches a bare reference for every task, but leaves one in a list to the worker.
        references = [ray.put(_cloudpickle.dumps((work, shared)))]
        as_task = ray.remote(num_cpus=1, max_retries=_MAX_RETRIES, scheduling_strategy="SPREAD")
        task = as_task(_run_job)
        cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        pending: deque[Any] = deque()
        try:
            for job in jobs:
                pending.append(task.remote(call_id, references, job))
                if len(pending) >= _PENDING_JOBS_PER_CORE * cores:
                    yield _fetch_result(pending.popleft())
            while pending:
                yield _fetch_result(pending.popleft())
        finally:
            for unfinished in pending:
                ray.cancel(unfinished)


def _run_job(call_id: str, references: list[Any], job: Any) -> bytes:
    """Run one job in a worker, and return the pickled pair of its result and its error.

    Arrays that Ray serialises itself come back read-only, whereas these belong to the caller.
    """
    try:
        if call_id not in _worker_cache:
            _worker_cache.clear()
            _worker_cache[call_id] = _cloudpickle.loads(ray.get(references[0]))
        work, shared = _worker_cache[call_id]
        return bytes(_cloudpickle.dumps((work(shared, job), None)))
    except (TamisError, OSError, MemoryError) as error:
        return bytes(_cloudpickle.dumps((None, error)))


def _fetch_result(reference: Any) -> Any:
    """Wait for a job, and return its result or raise its error."""
    try:
        result, error = _cloudpickle.loads(ray.get(reference))
    except ray.exceptions.RayError as failure:
        cause = shorten(str(failure).strip().splitlines()[-1], 200)
        raise TamisError(
            f"A job on Ray failed ({cause}). Check that each node has this tamis and enough memory."
        ) from None
    if error is not None:
        raise error
    return result
