"""Round weights to one byte each."""

import numpy as np

from tamis.native.arrays import Array, Float32s

_MAX_INT8 = 127
_STEP_BITS = 10


def quantise(weights: Float32s) -> tuple[Array, Float32s]:
    """Return int8 values and a step for each output, whose product approximates `weights`.

    Quantising that product gives the same values and steps again.
    """
    largest = np.maximum(np.abs(weights).max(axis=0, initial=0), 1e-20)
    # A step has few significant bits, so that its multiples are exact in float32.
    mantissa, exponent = np.frexp(largest / np.float32(_MAX_INT8))
    steps = np.ldexp(np.rint(mantissa * 2**_STEP_BITS), exponent - _STEP_BITS).astype(np.float32)
    return np.rint(weights / steps).astype(np.int8), steps
