"""The cache of kernels, and the fallback for releases of Numba whose private interfaces differ.

Each run is a new process, in which a line of set-up first changes the real Numba.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = """
from offset import OFFSET
from tamis.native import simd
from tamis.native.arrays import Float32s, Out
from tamis.native.kernels import inline, kernel

@inline
def double(lanes):
    return lanes + lanes

@kernel
def transform(values: Float32s, out: Out[Float32s]) -> None:
    simd.store(out, 0, double(simd.load(values, 0)) + simd.broadcast(OFFSET))
"""
RUN = """
import numpy as np
from sample import simd, transform

out = np.zeros(simd.LANES, np.float32)
transform(np.arange(simd.LANES, dtype=np.float32), out)
print(*out[:3].astype(int))
"""
RENAME = """
import inspect, numba.core.{module} as module, textwrap
owner = module.{owner}
for name, method in list(vars(owner).items()):
    if inspect.isfunction(method) and "{name}" in (source := inspect.getsource(method)):
        source = textwrap.dedent(source).replace("{name}", "{name}_v2")
        exec(source, vars(module), renamed := {{}})
        delattr(owner, name)
        setattr(owner, *renamed.popitem())
"""
CHANGES = {
    "a renamed method that tamis overrides": RENAME.format(
        module="caching", owner="Cache", name="_index_key"
    ),
    "a renamed method that tamis calls to load": RENAME.format(
        module="caching", owner="Cache", name="_load_overload"
    ),
    "a renamed method that tamis calls to save": RENAME.format(
        module="caching", owner="Cache", name="_save_overload"
    ),
    "a class that is gone": "import numba.core.cpu; del numba.core.cpu.CPUTargetOptions",
}


@pytest.fixture
def run(folder):
    """Runs the kernel, and returns its first values and whether it had to be compiled."""
    Path("sample.py").write_text(KERNEL)
    Path("offset.py").write_text("OFFSET = 1")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}

    def run_kernel(setup=""):
        command = [sys.executable, "-B", "-c", setup + RUN]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        assert "nowhere to keep" not in process.stderr
        return process.stdout.strip(), "Compiling" in process.stderr

    return run_kernel


def cached_names():
    return {path.name.partition("-")[0] for path in Path("cache").rglob("*.nbc")}


def test_the_installed_numba_needs_no_fallback_and_damaged_code_is_compiled_again(run):
    assert run() == ("1 3 5", True)
    assert cached_names() == {"sample.transform"}
    assert run() == ("1 3 5", False)
    (code,) = Path("cache").rglob("*.nbc")
    content = bytearray(code.read_bytes())
    content[len(content) // 4] ^= 1
    code.write_bytes(content)
    assert run() == ("1 3 5", True)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_numba_falls_back_to_its_ordinary_cache(run, change):
    assert run(CHANGES[change]) == ("1 3 5", True)
    (name,) = cached_names()
    assert name.startswith("sample.transform_")
    assert run(CHANGES[change]) == ("1 3 5", False)


def test_the_ordinary_cache_notices_a_changed_constant_in_another_file(run):
    setup = CHANGES["a class that is gone"]
    assert run(setup) == ("1 3 5", True)
    Path("offset.py").write_text("OFFSET = 10")
    assert run(setup) == ("10 12 14", True)
