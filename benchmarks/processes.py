"""The time and peak memory of whole processes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

TAMIS = [Path(sys.executable).with_name("tamis")]
PEER = [sys.executable, Path(__file__).with_name("peer_script.py")]
PEER_JOB = [sys.executable, Path(__file__).resolve().with_name("peer_jobs.py")]

# A child inherits its parent's peak memory, so a small go-between starts and measures it.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(command: list, **environment: str) -> Cost:
    line = [sys.executable, "-c", _GO_BETWEEN, *map(str, command)]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def best_costs(commands: dict[str, list], rounds: int = 3) -> dict[str, Cost]:
    """Each command's quickest run. They take turns, so that a busy spell slows them alike."""
    runs = [{name: cost(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: min(run[name] for run in runs) for name in commands}


def first_run(command: list) -> Cost:
    """The cost with nothing compiled yet."""
    with tempfile.TemporaryDirectory() as cache:
        return cost(command, NUMBA_CACHE_DIR=cache)


def library_imports(command: list) -> float:
    """The share of a run of a Python program that goes to importing modules other than tamis's."""
    start, environment = time.perf_counter(), os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    seconds = time.perf_counter() - start
    own_times = re.findall(r"import time: +(\d+) \|.*\| +(\w+)", done.stderr)
    return sum(int(time) for time, package in own_times if package != "tamis") / 1e6 / seconds
