"""Time calls within this process."""

import time
from collections.abc import Callable, Mapping

Job = Callable[[], object]


def time_call(job: Job) -> float:
    """Run `job` once, and return the seconds that it took."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_times(jobs: Mapping[str, Job], rounds: int = 3) -> dict[str, float]:
    """Return each job's best time in seconds. Jobs take turns, so other load slows them alike."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            seconds = time_call(job)
            if seconds < 1:
                # The previous job has emptied the CPU's caches, which distorts a short time.
                seconds = time_call(job)
            best[name] = min(best[name], seconds)
    return best
