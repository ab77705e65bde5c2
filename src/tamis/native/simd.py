"""SIMD vectors of `LANES` float32 values, which kernels add and multiply in one instruction.

Numba vectorises only long loops, and a loop over a few classes is short. An explicit vector keeps
that loop's sums in a register. Each lane gets plain IEEE arithmetic, so results do not depend on
the processor's vector width.

The operations are declared here and implemented in `intrinsics`. They work only inside kernels.
"""

from typing import Any, TypeAlias

import numpy as np

from tamis.native.arrays import Array, Float32s

LANES = 16
Lanes: TypeAlias = Any
"""A vector of `LANES` float32 values. It supports +, -, * and /, lane by lane."""


def aligned_zeros(rows: int) -> Float32s:
    """Return (rows, LANES) zeros, aligned so that no row straddles two cache lines."""
    buffer = np.zeros((rows + 1) * LANES, np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + rows * LANES].reshape(rows, LANES)


def load(array: Float32s, index: Any) -> Lanes:
    """Read the vector that starts at the flat `index`."""


def store(array: Float32s, index: Any, lanes: Lanes) -> None:
    """Write a vector, starting at the flat `index`."""


def prefetch(array: Array, index: Any) -> None:
    """Start to bring the flat `index` into the cache. An index out of range does no harm."""


def broadcast(value: Any) -> Lanes:
    """Return a vector with the same number in every lane."""


def positive_part(lanes: Lanes) -> Lanes:
    """Return max(0, x) in every lane."""


def any_above(left: Lanes, right: Lanes) -> Any:
    """Whether `left` exceeds `right` in any lane."""
