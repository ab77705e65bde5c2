"""Whatever happens to a cache's files, it gives right answers or none, and then works again."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tamis
from tamis.data.caches import Cache, cache_folder
from tamis.encoders.encoder import Encoder
from tamis.encoders.files import find_files

ENTRIES = {b"key %d" % number: bytes([1 + number]) * (37 * number) for number in range(200)}
# Damage starts at a share of the file, or at a byte of its head. With no length it is a cut.
damages = st.tuples(
    st.floats(0, 1) | st.integers(0, 200), st.none() | st.sampled_from([1, 8, 100, 4096, 10**5])
)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAMIS_CACHE", str(tmp_path / "cache"))


def damage(path, place, length):
    size = path.stat().st_size
    start = min(int(place * size) if isinstance(place, float) else place, size)
    with path.open("r+b") as file:
        if length is None:
            file.truncate(start)
        else:
            file.seek(start)
            file.write(bytes(min(length, size - start)))


@settings(max_examples=300)
@given(damages)
def test_a_damaged_database_gives_nothing_wrong_and_fills_again(how):
    shutil.rmtree(cache_folder(), ignore_errors=True)
    with closing(Cache("things")) as cache:
        cache.store(ENTRIES)
    damage(cache_folder() / "things.sqlite", *how)
    with closing(Cache("things")) as cache:
        assert cache.look_up(list(ENTRIES)).items() <= ENTRIES.items()
        cache.store(ENTRIES)
        assert cache.look_up(list(ENTRIES)) == ENTRIES


def test_entries_without_checksums_from_an_earlier_version_are_dropped():
    cache_folder().mkdir()
    with closing(sqlite3.connect(cache_folder() / "vectors.sqlite")) as database, database:
        database.execute("CREATE TABLE vectors (key BLOB UNIQUE, vector BLOB)")
        database.execute("INSERT INTO vectors VALUES (?, ?)", [b"a", b"poisoned"])
    with closing(Cache("vectors")) as cache:
        cache.store({b"b": b"sound"})
        assert cache.look_up([b"a", b"b"]) == {b"b": b"sound"}


def test_entries_expire():
    with closing(Cache("things")) as cache:
        cache.store({b"fresh": b"1"}, 60)
        cache.store({b"stale": b"2"}, -1)
        assert cache.look_up([b"fresh", b"stale"]) == {b"fresh": b"1"}


@pytest.mark.parametrize("how", [(0.7, 10**5), (0.5, None), (0, None)])
def test_a_damaged_graph_is_built_again(how):
    expected = Encoder(find_files(None)).embed_uncached(["where is my card"], 1)
    (graph,) = cache_folder().glob("*.onnx")
    whole = graph.read_bytes()
    damage(graph, *how)
    assert np.array_equal(
        Encoder(find_files(None)).embed_uncached(["where is my card"], 1), expected
    )
    assert graph.read_bytes() == whole


def test_damaged_vectors_are_embedded_again(checked):
    expected = tamis.embed(checked[0])
    path = cache_folder() / "vectors.sqlite"
    for start in range(3 * 4096 + 3500, path.stat().st_size, 4096):
        damage(path, start, 200)
    assert np.array_equal(tamis.embed(checked[0]), expected)


@given(damages)
def test_a_damaged_checkpoint_is_not_resumed(how):
    torch = pytest.importorskip("torch")
    from tamis.encoders import checkpoints

    checkpoints.save("run", {"step": 7, "weights": torch.ones(2000)})
    assert checkpoints.restore("run")["step"] == 7
    damage(cache_folder() / "finetune" / "run.pt", *how)
    state = checkpoints.restore("run")
    assert state is None or (state["step"], state["weights"].tolist()) == (7, [1] * 2000)


@pytest.mark.parametrize(
    ("ending", "how"),
    [("nbi", (0, None)), ("nbi", (0.5, 100)), ("nbc", (0.5, None)), ("nbc", (0.02, 200))],
)
def test_a_damaged_kernel_is_compiled_again_once(folder, ending, how):
    Path("program.py").write_text(
        "from tamis.native.kernels import kernel\n"
        "@kernel\n"
        "def square(number: int) -> int:\n"
        "    return number * number\n"
        "print(square(7))\n"
    )

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": "kernels"}
        command = [sys.executable, "program.py"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        return done.stdout, "Compiling" in done.stderr

    assert run() == ("49\n", True)
    (path,) = Path("kernels").rglob(f"*.{ending}")
    damage(path, *how)
    assert [run(), run()] == [("49\n", True), ("49\n", False)]
