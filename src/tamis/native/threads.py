"""Run independent jobs on several cores. Kernels release the GIL, so threads are enough."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def restore_interrupt_handler() -> None:
    """Have Ctrl-C reach the main thread alone, and end its wait for input. Import Polars first.

    Polars puts a handler before Python's, which raises KeyboardInterrupt in every thread that is
    running a query, and has reads resume. Setting Python's handler again takes that one away.
    """
    handler = signal.getsignal(signal.SIGINT)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)


def map_in_order(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], threads: int | None, ahead: int = 2
) -> Iterator[_Result]:
    """Yield `work(job)` for each job in order, running at most `ahead` jobs a thread in advance."""
    count = len(jobs) if isinstance(jobs, Sized) else sys.maxsize
    workers = 1 if count < 2 else min(threads or core_count(), count)
    if workers == 1:
        yield from map(work, jobs)
        return
    # A pool per call costs a fraction of a millisecond, and leaves no thread behind for a fork.
    pool = ThreadPoolExecutor(workers)
    try:
        waiting: deque[Future[_Result]] = deque()
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > ahead * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
