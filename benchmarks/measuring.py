"""Timing, and tables in Markdown. Import this before NumPy."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

# Some machines set these to work around old builds of OpenBLAS. They slow current ones.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)


def best_times(jobs: dict[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each job's best time in seconds. Jobs take turns, so that a busy spell slows them alike."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            # The job before has emptied the caches, which a short one would pay for.
            if (seconds := timed(job)) < 1:
                seconds = timed(job)
            best[name] = min(best[name], seconds)
    return best


def timed(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def print_means(title: str, header: Sequence[str], rows: dict[str, Sequence[float]]) -> None:
    """A row for each data set, and one of means."""
    rows = rows | {"**mean**": list(map(fmean, zip(*rows.values(), strict=True)))}
    cells = [
        [name, *(f"{x:,.{3 if x < 1 else 1 if x < 20 else 0}f}" for x in row)]
        for name, row in rows.items()
    ]
    print_table(title, ["set", *header], cells)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
