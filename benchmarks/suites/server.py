"""`serve` under load from wrk, against FastAPI with scikit-learn. wrk shares their cores."""

import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx2
import joblib

import tamis
from benchmarks.common.datasets import parse_sets, read_splits
from benchmarks.common.processes import TAMIS, find_free_port, peer_command
from benchmarks.common.tables import print_table
from benchmarks.peers.baselines import make_tfidf_svm

# The number of connections, and of texts in a request.
LOADS = (1, 1), (200, 1), (16, 100)
# Has wrk post each line of a file in turn.
WRK_SCRIPT = """
local requests, index = {}, 0
local headers = {["Content-Type"] = "application/json"}
init = function(arguments)
  for line in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, headers, line)
  end
end
request = function() index = index % #requests + 1; return requests[index] end
"""


class LoadResult(NamedTuple):
    requests_per_second: float
    percentile_99: str
    errors: int


def run_wrk(url: str, connections: int, batches: list[list[str]], scratch: Path) -> LoadResult:
    script = scratch / "wrk.lua"
    script.write_text(WRK_SCRIPT)
    bodies = scratch / "bodies"
    bodies.write_text("\n".join(json.dumps({"texts": batch}) for batch in batches))
    options = ["-t1", f"-c{connections}", "-d5s", "--latency", "--timeout", "10s", "-s", script]
    output = subprocess.check_output(["wrk", *options, url, "--", bodies], text=True)
    error_lines = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", output))
    return LoadResult(
        float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1]),
        re.search(r"99%\s+([\d.]+\w*)\s*\n", output)[1],
        sum(map(int, re.findall(r"\d+", error_lines))),
    )


def measure_server(command: list, texts: list[str], scratch: Path) -> list[LoadResult]:
    port = find_free_port()
    url = f"http://127.0.0.1:{port}/predict"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], **quiet) as server:
        try:
            while server.poll() is None:
                try:
                    httpx2.post(url, json={"texts": texts[:1]}, timeout=60).raise_for_status()
                    break
                except httpx2.ConnectError:
                    time.sleep(0.2)
            results = []
            for connections, size in LOADS:
                batches = [texts[i : i + size] for i in range(0, len(texts) - size, size)]
                results.append(run_wrk(url, connections, batches, scratch))
            return results
        finally:
            server.terminate()


def measure(folder: Path, scratch: Path) -> list[list]:
    train, test = read_splits(folder)
    joblib.dump(make_tfidf_svm().fit(*train), scratch / "peer")
    tamis.Classifier().fit(*train).save(scratch / "model")
    peers = measure_server(peer_command("fastapi_script", scratch / "peer"), test.texts, scratch)
    results = measure_server([*TAMIS, "serve", scratch / "model"], test.texts, scratch)
    rows = []
    for load, (peer_rate, _, _), (rate, latency, errors) in zip(LOADS, peers, results, strict=True):
        rates = f"{peer_rate:,.0f}", f"{rate:,.0f}", f"{rate / peer_rate:.1f}"
        rows.append([folder.name, *load, *rates, latency, errors])
    return rows


def main() -> None:
    rows = []
    for folder in parse_sets(__doc__):
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(folder, Path(scratch))
    header = ["FastAPI", "`serve`", "times faster", "99th percentile", "errors"]
    print_table("Requests a second", ["set", "connections", "texts", *header], rows)


if __name__ == "__main__":
    main()
