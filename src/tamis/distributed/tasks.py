"""Jobs as Ray tasks: a few at a time for each core, in order, and again if their worker dies."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import ray
import ray.cloudpickle

from tamis.errors import TamisError, shortened

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_JOBS_A_CORE, _RETRIES = 3, 10
_pickling: Any = ray.cloudpickle
_opened: dict[str, Any] = {}


class RayCluster:
    def map_in_order(
        self, work: Callable[[Any, _Job], _Result], shared: Any, jobs: Iterable[_Job]
    ) -> Iterator[_Result]:
        # In a list, it is fetched only by a worker that does not have it yet.
        common = uuid.uuid4().hex, [ray.put(_pickling.dumps((work, shared)))]
        task = ray.remote(num_cpus=1, max_retries=_RETRIES, scheduling_strategy="SPREAD")(_run)
        waiting: deque[Any] = deque()
        most = _JOBS_A_CORE * max(int(ray.cluster_resources().get("CPU", 1)), 1)
        try:
            for job in jobs:
                waiting.append(task.remote(*common, job))
                if len(waiting) >= most:
                    yield _result(waiting.popleft())
            while waiting:
                yield _result(waiting.popleft())
        finally:
            for unfinished in waiting:
                ray.cancel(unfinished)


def _run(name: str, stored: list[Any], job: Any) -> bytes:
    """Results are plain bytes, so that their arrays are the caller's own and can be written to."""
    try:
        if name not in _opened:
            _opened.clear()
            _opened[name] = _pickling.loads(ray.get(stored[0]))
        work, shared = _opened[name]
        return bytes(_pickling.dumps((work(shared, job), None)))
    except (TamisError, OSError, MemoryError) as error:
        return bytes(_pickling.dumps((None, error)))


def _result(reference: Any) -> Any:
    try:
        result, error = _pickling.loads(ray.get(reference))
    except ray.exceptions.RayError as failure:
        cause = shortened(str(failure).strip().splitlines()[-1], 200)
        raise TamisError(
            f"A job on Ray failed ({cause}). Check that each node has this tamis and enough memory."
        ) from None
    if error is not None:
        raise error
    return result
