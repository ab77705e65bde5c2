"""`LANES` float32 values that kernels add and multiply in one instruction.

Numba vectorises only long loops, and the loop over a few classes is short. Lanes keep its sums
in a register. Each lane gets plain IEEE arithmetic, so results do not depend on the processor's
vector width. The operations exist only inside kernels: `instructions` gives them their code.
"""

from typing import Any, TypeAlias

import numpy as np

from tamis.native.arrays import Array, Float32s

LANES = 16
Lanes: TypeAlias = Any
"""They also have +, -, * and /."""


def aligned_zeros(rows: int) -> Float32s:
    """A (rows, LANES) grid of zeros in which no row straddles two cache lines."""
    spare = np.zeros((rows + 1) * LANES, np.float32)
    start = -spare.ctypes.data // 4 % LANES
    return spare[start : start + rows * LANES].reshape(rows, LANES)


def load(array: Float32s, at: Any) -> Lanes:
    """Read the lanes that start at flat index `at`."""


def store(array: Float32s, at: Any, lanes: Lanes) -> None:
    """Write `lanes` from flat index `at` on."""


def prefetch(array: Array, at: Any) -> None:
    """Start to bring flat index `at` into the cache. An index out of range does no harm."""


def broadcast(value: Any) -> Lanes:
    """The same number in every lane."""


def positive_part(lanes: Lanes) -> Lanes:
    """max(0, x) in every lane."""


def any_above(left: Lanes, right: Lanes) -> Any:
    """Whether `left` exceeds `right` in any lane."""
