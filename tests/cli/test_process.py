"""What only a real process shows: pipes, signals, imports and the compile cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tamis

TAMIS = [sys.executable, "-m", "tamis"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *TAMIS[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_imports_no_library():
    modules = imported("--help")
    assert "tamis.cli.main" in modules
    assert not {"numpy", "polars", "numba", "rich"} & modules


def test_predict_imports_neither_scikit_learn_nor_the_compiler(model, examples):
    modules = imported("predict", model, examples / "new.csv")
    assert "tamis.model.linear" in modules
    assert not {"sklearn", "scipy.linalg", "scipy.sparse", "tamis.learners.svm"} & modules


def test_storing_and_copying_rows_needs_no_kernel(examples, folder):
    modules = imported("add", "p.tamis.db", examples / "tickets.csv", "--label", "topic")
    modules |= imported("export", "p.tamis.db", "--no-predictions", "-o", "rows.csv")
    modules |= imported("backup", "p.tamis.db", "-o", "copy.tamis.db")
    assert "tamis.project.imports.rows" in modules
    assert not {"numba", "scipy", "sklearn"} & modules


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_standard_input_is_one_text_a_line(model, encoding):
    lines = "change my pin, café\n\nrefund\n".encode(encoding)
    done = subprocess.run(
        [*TAMIS, "predict", model, "-"], input=lines, capture_output=True, check=True
    )
    rows = done.stdout.decode().splitlines()
    assert len(rows) == 4
    assert rows[1].startswith('"change my pin, café",change_pin,')
    assert rows[3].startswith("refund,request_refund,")


def test_a_line_is_answered_before_the_input_ends_and_a_closed_pipe_is_quiet(model):
    with subprocess.Popen([*TAMIS, "predict", model, "-"], bufsize=0, **PIPES) as process:
        process.stdin.write(b"change my pin\n")
        assert process.stdout.readline() == b"text,prediction,confidence\n"
        assert b"change_pin" in process.stdout.readline()
        process.stdout.close()
        process.stdin.write(b"more\n")
        assert (process.wait(60), process.stderr.read()) == (141, b"")


def test_an_install_that_cannot_be_written_to_compiles_once(examples, folder):
    shutil.copytree(
        Path(tamis.__file__).parent, "site/tamis", ignore=shutil.ignore_patterns("__pycache__")
    )
    # Permissions do not stop root, but a file in the cache folder's place stops everyone.
    for package in Path("site").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    env = os.environ | {
        "PYTHONPATH": "site",
        "HOME": str(folder),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    env.pop("NUMBA_CACHE_DIR", None)
    notices = [
        subprocess.run(
            [*TAMIS, *arguments], env=env, capture_output=True, text=True, check=True
        ).stderr.count("Compiling")
        for arguments in (
            ["train", examples / "tickets.csv", "-o", "m.tamis", "--preset", "fast", "--no-score"],
            ["train", examples / "tickets.csv", "-o", "m.tamis", "--edges"],
            ["predict", "m.tamis", examples / "new.csv"],
        )
    ]
    assert notices == [1, 0, 0]

    # An upgrade that changes only what kernels import must not leave the old machine code in use.
    alphabet = Path("site/tamis/features/character_table.py")
    swapped = alphabet.read_text().replace("SIZE_SHIFT = 32", "SIZE_SHIFT = 40")
    alphabet.write_text(swapped.replace("KIND_SHIFT = 40", "KIND_SHIFT = 32"))
    command = [*TAMIS, "explain", "m.tamis", "Réfund refund"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert "Compiling" in done.stderr
    assert "request_refund" in done.stdout


def test_ctrl_c_reaches_no_thread_that_is_inside_polars():
    script = """
import os, signal, threading, time, polars
from tamis.native.threads import restore_interrupt_handler

restore_interrupt_handler()
lines = b'{"a": "some text"}\\n' * 500_000
reader = threading.Thread(target=lambda: [polars.read_ndjson(lines).height for _ in range(10**6)])
reader.start()
for _ in range(10):
    try:
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(60)
    except KeyboardInterrupt:
        pass
time.sleep(0.2)
os._exit(not reader.is_alive())
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
