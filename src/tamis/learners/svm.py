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
_MOST_PASSES = 200
_AHEAD = 4
# About as many weights as stay in a core's own cache.
_CACHED_WEIGHTS = 500_000


class Block(NamedTuple):
    rows: CSRMatrix
    signs: Float32s
    weights: Float32s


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
    Passes stop when one gains less than `tolerance` of all that was gained before.
    """
    weights, biases = aligned_zeros(width), np.zeros(LANES, np.float32)
    limits = tolerance, _MOST_PASSES, seed
    _sweep(rows, signs, costs, variances, limits, aligned_zeros(rows.height), weights, biases)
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
    """As `solve`, with one block and its duals in memory at a time, and the other duals in a file
    in `folder` (Yu et al. 2010, "Large linear classification when data cannot fit in memory")."""
    weights, biases, gained = aligned_zeros(width), np.zeros(LANES, np.float32), np.zeros(LANES)
    places: dict[int, ArrayLocation] = {}
    with ScratchFile(folder) as scratch:
        for done in range(_MOST_PASSES):
            gain = np.zeros(LANES)
            for at, (rows, signs, worth) in enumerate(blocks()):
                duals = scratch.get(places[at]) if done else aligned_zeros(rows.height)
                limits = 0.0, 1, (seed + at + done * len(places)) % 2**63
                gain += _sweep(
                    rows, signs, worth * np.float32(cost), variances, limits, duals, weights, biases
                )
                places[at] = scratch.put(duals, places.get(at))
            gained += gain
            if (gain <= tolerance * gained).all():
                break
    return weights, biases


def _sweep(
    rows: CSRMatrix,
    signs: Float32s,
    costs: Float32s,
    variances: Float32s | None,
    limits: tuple[float, int, int],
    duals: Float32s,
    weights: Float32s,
    biases: Float32s,
) -> Float32s:
    """Go on from the last three, which it changes. Returns what each lane gained."""
    order, gained = np.arange(rows.height, dtype=np.int32), np.zeros(LANES, np.float32)
    variances = np.empty((0, LANES), np.float32) if variances is None else variances
    state = aligned_zeros(rows.height), duals, weights, biases, gained
    _descend(*rows, signs, costs, variances, *limits, order, *state)
    return gained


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
    zero, one = broadcast(0), broadcast(1)
    bias, gained = load(biases, 0), zero
    state = np.uint64(seed)
    for done in range(passes):
        for i in range(order.size):
            # Fisher-Yates, with Knuth's MMIX generator.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = (state >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
            order[i], order[j] = order[j], order[i]
        gain = zero
        for i in range(order.size):
            row = order[i]
            # Rows come in random order, so the processor cannot guess what will be read next.
            soon = order[min(i + _AHEAD, order.size - 1)]
            prefetch(offsets, order[min(i + 2 * _AHEAD, order.size - 1)])
            for near in (offsets[soon], offsets[soon] + 16, offsets[soon + 1] - 1):
                prefetch(columns, near)
                prefetch(values, near)
            prefetch(signs, soon * LANES)
            prefetch(duals, soon * LANES)
            prefetch(curvatures, soon * LANES)
            if weights.size > _CACHED_WEIGHTS:
                following = order[min(i + 1, order.size - 1)]
                for at in range(np.uint64(offsets[following]), np.uint64(offsets[following + 1])):
                    prefetch(weights, columns[at] * LANES)
            entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
            slack = broadcast(np.float32(0.5) / costs[row])
            if done == 0:
                curvature = slack + broadcast(BIAS_VARIANCE)
                for at in entries:
                    variance = load(variances, columns[at] * LANES) if variances.size else one
                    curvature = curvature + broadcast(values[at] * values[at]) * variance
                store(curvatures, row * LANES, curvature)
            score = zero
            for at in entries:
                score = score + broadcast(values[at]) * load(weights, columns[at] * LANES)
            sign, dual = load(signs, row * LANES), load(duals, row * LANES)
            curvature = load(curvatures, row * LANES)
            unbounded = dual + (sign - score - bias - slack * dual) / curvature
            bounded = sign * positive_part(sign * unbounded)
            change = bounded - dual
            if not any_above(change * change, zero):
                continue
            store(duals, row * LANES, bounded)
            gain = gain + change * change * curvature
            bias = bias + change * broadcast(BIAS_VARIANCE)
            for at in entries:
                place = columns[at] * LANES
                move = broadcast(values[at]) * change
                if variances.size:
                    move = move * load(variances, place)
                store(weights, place, load(weights, place) + move)
        gained = gained + gain
        if not any_above(gain, gained * broadcast(tolerance)):
            break
    store(biases, 0, bias)
    store(total, 0, gained)
