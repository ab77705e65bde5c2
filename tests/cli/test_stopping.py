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
MIDWAY = """
import os, signal, threading, time
from tamis.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
def watch():
    while not (os.path.exists("p.tamis.db-wal") and os.path.getsize("p.tamis.db-wal") > 10**6):
        time.sleep(0.001)
    os.kill(os.getpid(), signal.{})
threading.Thread(target=watch, daemon=True).start()
main()
"""
UNNAMED = hasattr(os, "O_TMPFILE")
"""Only where a file can be without a name does a kill leave no draft."""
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
    "train data.csv --preset fast --memory 1GB -o": "m.tamis",
    "tune data.csv --learner nb --grid smoothing=1,2 -o": "m.tamis",
    "distill model data.csv -o": "m.tamis",
    "audit data.csv --preset fast -o": "o.csv",
    "compare data.csv --learners svm,nb --report": "o.html",
    "explore data.csv --text message --preset fast -o": "o.csv",
    "link data.csv data.csv --preset fast -o": "o.csv",
    "simulate data.csv --budget 20 -o": "o.csv",
    "feed queue news.tamis.db -o": "o.atom",
    "feed list news.tamis.db -o": "o.opml",
}


@pytest.fixture
def inputs(folder, examples, model, reading):
    shutil.copy(examples / "checked.csv", "data.csv")
    shutil.copy(model, "model")
    tamis.add("p.tamis.db", "data.csv", label="topic")


def ended(script, line):
    arguments = [sys.executable, "-B", "-c", script, *line.split()]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def stopped(script, line, output):
    Path("out").mkdir(exist_ok=True)
    if line.startswith("backup"):
        tamis.backup("p.tamis.db", Path("out", output))
    else:
        Path("out", output).write_text("older")
    before = contents()
    ending = ended(script, f"{line} out/{output}")
    assert contents() == {output: before[output]}
    return ending


@pytest.mark.parametrize(("line", "output"), WRITERS.items())
def test_an_output_is_whole_or_as_it_was(inputs, command, line, output):
    # This also compiles what the command needs, which the full disk would not let it keep.
    assert command(*line.split(), output).status == 0
    status, said = stopped(SIGNALLED.format("SIGINT"), line, output)
    assert (status, said.splitlines()[-1][:18]) == (130, "error: Interrupted")
    status, said = stopped(FULL, line, output)
    assert (status, "free space" in said.splitlines()[-1]) == (1, True), said
    if UNNAMED:
        assert stopped(SIGNALLED.format("SIGKILL"), line, output)[0] == -9


@pytest.mark.parametrize(
    "line",
    [
        "add out/new.tamis.db data.csv",
        "feed add out/new.tamis.db hn",
        "curve data.csv --preset fast --charts out",
        "fasttext supervised -input lines -output out/m",
    ],
)
def test_a_new_output_is_whole_or_absent(inputs, command, line):
    Path("lines").write_text("__label__a one two\n__label__b three four\n" * 20)
    Path("out").mkdir()
    assert command(*line.split()).status == 0
    for path in Path("out").iterdir():
        path.unlink()
    endings = {SIGNALLED.format("SIGINT"): 130, FULL: 1}
    if UNNAMED:
        endings[SIGNALLED.format("SIGKILL")] = -9
    assert {script: (ended(script, line)[0], contents()) for script in endings} == {
        script: (status, {}) for script, status in endings.items()
    }


@pytest.mark.parametrize("way", ["SIGINT", "SIGKILL", "full"])
def test_an_import_that_is_cut_short_leaves_the_project_as_it_was(folder, way):
    tamis.add("p.tamis.db", {"text": ["one", "two"], "label": ["a", "b"]})
    # More than SQLite keeps in memory, so that part of it is on the disk by then.
    Path("more.txt").write_text("".join(f"text {n} " * 200 + "\n" for n in range(20_000)))
    script = FULL.replace("300", "3_000_000") if way == "full" else MIDWAY.format(way)
    status = {"SIGINT": 130, "SIGKILL": -9, "full": 1}[way]
    assert ended(script, "add p.tamis.db more.txt")[0] == status
    assert tamis.export("p.tamis.db", predictions=False).table["text", "label"].rows() == [
        ("one", "a"),
        ("two", "b"),
    ]


def test_a_backup_that_fills_the_disk_halfway_leaves_nothing(folder):
    tamis.add("p.tamis.db", [f"text {number} " * 20 for number in range(30_000)])
    status, said = stopped(FULL.replace("300", "300_000"), "backup p.tamis.db -o", "o.tamis.db")
    assert (status, said.startswith("error: out/o.tamis.db")) == (1, True)


def test_being_told_to_stop_is_like_ctrl_c(inputs):
    assert stopped(SIGNALLED.format("SIGTERM"), "predict model data.csv -o", "o.csv")[0] == 130


@pytest.mark.parametrize(
    "line",
    [
        "predict model data.csv",
        "evaluate model data.csv --json",
        "feed queue news.tamis.db",
        "fasttext predict model data.csv",
    ],
)
def test_a_closed_pipe_is_quiet(inputs, line):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-m", "tamis", *line.split()]
    done = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, b"rror" in done.stderr) == (141, False)
