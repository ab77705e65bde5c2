"""Linear support vector machines, `LANES` of them in one pass over the rows.

Each lane is its own two-class problem on the same matrix: one class against the rest, on all rows
or with a fold left out. The method is dual coordinate descent on the squared hinge loss (Hsieh et
al. 2008, "A dual coordinate descent method for large-scale linear SVM").
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tamis.data.scratch import ArrayLocation, ScratchFile
from tamis.native.arrays import Float32s, Int32s, Int64s, Matrix, Out
from tamis.native.kernels import kernel
from tamis.native.simd import (
    LANES,
    aligned_zeros,
    any_above,
    broadcast,
    load,
    positive_part,
    prefetch,
    store,
)
from tamis.native.sparse import CSRMatrix

BIAS_VARIANCE = 0.25
"""The prior variance of the bias, which is regularised like a weight."""
_MAX_PASSES = 200
# Rows are prefetched this many steps before they are needed.
_PREFETCH_DISTANCE = 4
# About as many weights as stay in a core's own cache.
_CACHED_WEIGHTS = 500_000


class Block(NamedTuple):
    """Some training rows, with their labels in each lane and their weights."""

    rows: CSRMatrix
    signs: Float32s
    """(rows, LANES): 1 for a positive row, -1 for a negative one, and 0 to leave it out."""
    weights: Float32s


class _Schedule(NamedTuple):
    tolerance: float
    max_passes: int
    seed: int


def solve(
    rows: CSRMatrix,
    width: int,
    signs: Float32s,
    costs: Float32s,
    seed: int,
    variances: Float32s | None = None,
    tolerance: float = 0.02,
) -> tuple[Float32s, Float32s]:
    """Return weights (width, LANES) and biases (LANES) that minimise, in each lane,

        sum_j w_j^2 / (2 variance_j) + b^2 / (2 BIAS_VARIANCE)
            + sum_i cost_i * max(0, 1 - sign_i * (w . x_i + b))^2.

    `signs` is (rows, LANES); 0 leaves a row out of a lane. Variances are 1 unless given.
    Training stops when a pass improves the dual objective by less than `tolerance` of the total.
    """
    weights = aligned_zeros(width)
    biases = np.zeros(LANES, np.float32)
    schedule = _Schedule(tolerance, _MAX_PASSES, seed)
    _run_passes(
        rows, signs, costs, variances, schedule, aligned_zeros(rows.height), weights, biases
    )
    return weights, biases


def solve_in_blocks(
    blocks: Callable[[], Iterable[Block]],
    width: int,
    cost: float,
    seed: int,
    variances: Float32s | None,
    folder: Path | None,
    tolerance: float = 0.02,
) -> tuple[Float32s, Float32s]:
    """Solve as `solve` does, with only one block and its duals in memory at a time.

    The other duals are kept in a file in `folder`. This is block minimisation (Yu et al. 2010,
    "Large linear classification when data cannot fit in memory").
    """
    weights = aligned_zeros(width)
    biases = np.zeros(LANES, np.float32)
    total_gain = np.zeros(LANES)
    locations: dict[int, ArrayLocation] = {}
    with ScratchFile(folder) as scratch:
        for n_done in range(_MAX_PASSES):
            gain = np.zeros(LANES)
            for index, (rows, signs, row_weights) in enumerate(blocks()):
                duals = scratch.get(locations[index]) if n_done else aligned_zeros(rows.height)
                schedule = _Schedule(0.0, 1, (seed + index + n_done * len(locations)) % 2**63)
                costs = row_weights * np.float32(cost)
                gain += _run_passes(rows, signs, costs, variances, schedule, duals, weights, biases)
                locations[index] = scratch.put(duals, locations.get(index))
            total_gain += gain
            if (gain <= tolerance * total_gain).all():
                break
    return weights, biases


def _run_passes(
    rows: CSRMatrix,
    signs: Float32s,
    costs: Float32s,
    variances: Float32s | None,
    schedule: _Schedule,
    duals: Float32s,
    weights: Float32s,
    biases: Float32s,
) -> Float32s:
    """Update `duals`, `weights` and `biases` in place, and return each lane's gain."""
    order = np.arange(rows.height, dtype=np.int32)
    total_gain = np.zeros(LANES, np.float32)
    variances = np.empty((0, LANES), np.float32) if variances is None else variances
    state = aligned_zeros(rows.height), duals, weights, biases, total_gain
    _descend(*rows, signs, costs, variances, *schedule, order, *state)
    return total_gain


@kernel
def _descend(
    offsets: Int64s,
    columns: Int32s,
    values: Float32s,
    signs: Matrix[Float32s],
    costs: Float32s,
    variances: Matrix[Float32s],
    tolerance: float,
    passes: int,
    seed: int,
    order: Out[Int32s],
    curvatures: Out[Matrix[Float32s]],
    duals: Out[Matrix[Float32s]],
    weights: Out[Matrix[Float32s]],
    biases: Out[Float32s],
    total: Out[Float32s],
) -> None:
    """Run dual coordinate descent on `LANES` problems at once.

    `signs`, `curvatures` and `duals` are (rows, LANES). `weights` is (width, LANES), and so is
    `variances` unless it is empty. `costs` and `order` are (rows). `biases` and `total`, which
    receives the gain in the dual objective, are (LANES).
    """
    zero = broadcast(0)
    one = broadcast(1)
    bias = load(biases, 0)
    total_gain = zero
    state = np.uint64(seed)
    for n_done in range(passes):
        for i in range(order.size):
            # A Fisher-Yates shuffle, with Knuth's MMIX generator.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = (state >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
            order[i], order[j] = order[j], order[i]
        gain = zero
        for i in range(order.size):
            row = order[i]
            # Rows come in random order, so the processor cannot guess what will be read next.
            upcoming = order[min(i + _PREFETCH_DISTANCE, order.size - 1)]
            prefetch(offsets, order[min(i + 2 * _PREFETCH_DISTANCE, order.size - 1)])
            for position in (offsets[upcoming], offsets[upcoming] + 16, offsets[upcoming + 1] - 1):
                prefetch(columns, position)
                prefetch(values, position)
            prefetch(signs, upcoming * LANES)
            prefetch(duals, upcoming * LANES)
            prefetch(curvatures, upcoming * LANES)
            if weights.size > _CACHED_WEIGHTS:
                following = order[min(i + 1, order.size - 1)]
                for entry in range(
                    np.uint64(offsets[following]), np.uint64(offsets[following + 1])
                ):
                    prefetch(weights, columns[entry] * LANES)
            entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
            slack = broadcast(np.float32(0.5) / costs[row])
            if n_done == 0:
                curvature = slack + broadcast(BIAS_VARIANCE)
                for entry in entries:
                    variance = load(variances, columns[entry] * LANES) if variances.size else one
                    curvature = curvature + broadcast(values[entry] * values[entry]) * variance
                store(curvatures, row * LANES, curvature)
            score = zero
            for entry in entries:
                score = score + broadcast(values[entry]) * load(weights, columns[entry] * LANES)
            sign = load(signs, row * LANES)
            dual = load(duals, row * LANES)
            curvature = load(curvatures, row * LANES)
            # A Newton step on this row's dual, clipped to the side of 0 that its sign allows.
            unbounded = dual + (sign - score - bias - slack * dual) / curvature
            bounded = sign * positive_part(sign * unbounded)
            change = bounded - dual
            if not any_above(change * change, zero):
                continue
            store(duals, row * LANES, bounded)
            gain = gain + change * change * curvature
            bias = bias + change * broadcast(BIAS_VARIANCE)
            for entry in entries:
                start = columns[entry] * LANES
                move = broadcast(values[entry]) * change
                if variances.size:
                    move = move * load(variances, start)
                store(weights, start, load(weights, start) + move)
        total_gain = total_gain + gain
        if not any_above(gain, total_gain * broadcast(tolerance)):
            break
    store(biases, 0, bias)
    store(total, 0, total_gain)
