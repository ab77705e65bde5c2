"""`serve` under wrk, beside FastAPI with the scikit-learn pipeline. wrk shares the cores."""

import measuring  # isort: split

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
import joblib
from peers import scikit_learn
from processes import TAMIS
from sets import chosen_sets, read_split

import tamis

PEER = """
import sys, fastapi, joblib, pydantic, uvicorn
model, app = joblib.load(sys.argv[1]), fastapi.FastAPI()
class Texts(pydantic.BaseModel):
    texts: list[str]
@app.post("/predict")
async def predict(asked: Texts):
    return {"predictions": model.predict(asked.texts).tolist()}
uvicorn.run(app, port=int(sys.argv[3]), log_level="error", access_log=False)
"""
SCRIPT = """
local all, at = {}, 0
init = function(arguments)
  for line in io.lines(arguments[1]) do
    all[#all + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, line)
  end
end
request = function() at = at % #all + 1; return all[at] end
"""
LOADS = (1, 1), (200, 1), (16, 100)


def loaded(line, texts, place):
    """For each load: requests a second, the 99th percentile, and errors."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, quiet = f"http://127.0.0.1:{port}/predict", subprocess.DEVNULL
    server = subprocess.Popen([*line, "--port", str(port)], stdout=quiet, stderr=quiet)
    try:
        while server.poll() is None:
            try:
                httpx2.post(url, json={"texts": texts[:1]}, timeout=60).raise_for_status()
                break
            except httpx2.ConnectError:
                time.sleep(0.2)
        for connections, batch in LOADS:
            bodies = (texts[at : at + batch] for at in range(0, len(texts) - batch, batch))
            (place / "bodies").write_text("\n".join(json.dumps({"texts": one}) for one in bodies))
            load = ["-t1", f"-c{connections}", "-d5s", "--latency", "--timeout", "10s"]
            wrk = ["wrk", *load, "-s", place / "wrk.lua", url, "--", place / "bodies"]
            said = subprocess.run(wrk, capture_output=True, text=True, check=True).stdout
            errors = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", said))
            rate, slow = (
                re.search(rf"{key}\s+([\d.]+\w*)\s*\n", said)[1] for key in ("Requests/sec:", "99%")
            )
            yield float(rate), slow, sum(map(int, re.findall(r"\d+", errors)))
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    table = []
    for folder in chosen_sets(__doc__):
        train, test = (read_split(folder, name) for name in ("train", "test"))
        with tempfile.TemporaryDirectory() as name:
            place = Path(name)
            (place / "wrk.lua").write_text(SCRIPT)
            joblib.dump(scikit_learn().fit(*train), place / "peer")
            tamis.Classifier().fit(*train).save(place / "model")
            lines = [sys.executable, "-c", PEER, place / "peer"], [*TAMIS, "serve", place / "model"]
            theirs, ours = (list(loaded(line, test.texts, place)) for line in lines)
        for load, peer, (rate, slow, errors) in zip(LOADS, theirs, ours, strict=True):
            rates = f"{peer[0]:,.0f}", f"{rate:,.0f}", f"{rate / peer[0]:.1f}"
            table.append([folder.name, *load, *rates, slow, errors])
    header = ["FastAPI", "`serve`", "times faster", "99th percentile", "errors"]
    measuring.print_table("Requests a second", ["set", "connections", "texts", *header], table)
