"""Ctrl-C, a kill, a full disk and a closed pipe leave every older output whole, and no other."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tamis

# The signal comes when all of an output has been written, and before it has its name.
SIGNALLED = """
import os, signal, time
from tamis.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda _: os.kill(os.getpid(), signal.{}) or time.sleep(60)
main()
"""
FULL = """
import resource
from tamis.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
main()
"""
WRITERS = {
    "train data.csv --preset fast --no-score -o": "m.tamis",
    "predict model data.csv -o": "o.parquet",
    "predict model data.csv --top 2 -o": "o.xlsx",
    "predict model data.csv --top 3 -o": "o.csv.gz",
    "evaluate model data.csv --report": "o.html",
    "export p.tamis.db --no-predictions -o": "o.csv",
    "backup p.tamis.db -o": "o.tamis.db",
    "prepare data.csv --text message --dedupe -o": "o.jsonl",
}


@pytest.fixture
def inputs(folder, examples, model):
    shutil.copy(examples / "checked.csv", "data.csv")
    shutil.copy(model, "model")
    tamis.add("p.tamis.db", "data.csv", label="topic")


def stopped(script, line, output):
    Path("out").mkdir(exist_ok=True)
    Path("out", output).write_text("older")
    arguments = [sys.executable, "-B", "-c", script, *line.split(), f"out/{output}"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == {output: b"older"}
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize(("line", "output"), WRITERS.items())
def test_an_output_is_whole_or_as_it_was(inputs, command, line, output):
    # This also compiles what the command needs, which the full disk would not let it keep.
    assert command(*line.split(), output).status == 0
    status, said = stopped(SIGNALLED.format("SIGINT"), line, output)
    assert (status, said.splitlines()[-1][:18]) == (130, "error: Interrupted")
    status, said = stopped(FULL, line, output)
    assert (status, "free space" in said.splitlines()[-1]) == (1, True), said


def test_a_backup_that_fills_the_disk_halfway_leaves_nothing(folder):
    tamis.add("p.tamis.db", [f"text {number} " * 20 for number in range(30_000)])
    status, said = stopped(FULL.replace("300", "300_000"), "backup p.tamis.db -o", "o.tamis.db")
    assert (status, said.startswith("error: out/o.tamis.db")) == (1, True)


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 130), ("SIGKILL", -9)])
@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files with no name")
def test_even_a_kill_leaves_nothing(inputs, name, status):
    assert stopped(SIGNALLED.format(name), "predict model data.csv -o", "o.csv")[0] == status


@pytest.mark.parametrize("line", ["predict model data.csv", "evaluate model data.csv --json"])
def test_a_closed_pipe_is_quiet(inputs, line):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-m", "tamis", *line.split()]
    done = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, b"rror" in done.stderr) == (141, False)
