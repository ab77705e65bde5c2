"""Measure the time and peak memory of whole processes."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

TAMIS = [Path(sys.executable).with_name("tamis")]
PEERS = Path(__file__).resolve().parent.parent / "peers"

# A child inherits its parent's peak memory, so a small launcher starts and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    """The wall-clock time and peak memory of a process."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def peer_command(script: str, *arguments: object) -> list:
    """Return the command that runs a script of `benchmarks/peers`."""
    return [sys.executable, PEERS / f"{script}.py", *arguments]


def measure_process(command: list, **environment: str) -> Cost:
    """Run a command once, with these extra environment variables."""
    line = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    process = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode:
        raise RuntimeError(process.stderr)
    seconds, peak = map(float, process.stdout.split())
    # macOS reports bytes, and Linux kilobytes.
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def best_costs(commands: Mapping[str, list], rounds: int = 3) -> dict[str, Cost]:
    """Return each command's quickest run. They take turns, so other load slows them alike."""
    runs = [
        {name: measure_process(command) for name, command in commands.items()}
        for _ in range(rounds)
    ]
    return {name: min(run[name] for run in runs) for name in commands}


def find_free_port() -> int:
    """Return a loopback port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
