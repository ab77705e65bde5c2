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
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def restore_interrupt_handler() -> None:
    """Make Ctrl-C reach only the main thread, and end its wait for input. Import Polars first.

    Polars installs a SIGINT handler in front of Python's. It raises KeyboardInterrupt in every
    thread that is running a query, and makes interrupted reads resume. Setting Python's handler
    again removes it.
    """
    handler = signal.getsignal(signal.SIGINT)
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)


def map_in_order(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], threads: int | None, ahead: int = 2
) -> Iterator[_Result]:
    """Yield `work(job)` for each job in order, using `threads` threads (None for all cores).

    At most `ahead` jobs per thread are submitted in advance, which bounds the memory of results.
    """
    n_jobs = len(jobs) if isinstance(jobs, Sized) else sys.maxsize
    n_workers = 1 if n_jobs < 2 else min(threads or core_count(), n_jobs)
    if n_workers == 1:
        yield from map(work, jobs)
        return
    # A pool per call costs a fraction of a millisecond, and leaves no thread behind for a fork.
    pool = ThreadPoolExecutor(n_workers)
    try:
        pending: deque[Future[_Result]] = deque()
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > ahead * n_workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
