"""Blend held-out scores into log-odds that mean what they say, and turn those into probabilities.

The blend minimises log loss, so one fit both weighs the members and sets the temperature (Guo et
al. 2017, "On calibration of modern neural networks"). No step uses BLAS, whose sums depend on its
thread count.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from tamis.native.arrays import Array, Float32s, Float64s

# The spread of the Gaussian prior on each weight. It matters only when rows are few.
_PRIOR_SPREAD = 3.0
MIN_CALIBRATION_ROWS = 30
_MOST_STEPS = 50
# Where the bend's slope can change, in log-odds above a row's median class.
_KNOTS = (-np.inf, 0.0, 2.0, 5.0, np.inf)
SLOPES = len(_KNOTS) - 1
_LEAST_SLOPE, _SLOPE_SPREAD = 0.1, 0.5
_LEAST_SHRINKAGE = 0.5
_MODEST_CONFIDENCE, _MODEST_ROWS = 0.8, 2_000


def sigmoid(logits: Array) -> Float64s:
    shares: Float64s = 1 / (1 + np.exp(np.minimum(-logits.astype(np.float64), 700)))
    return shares


def logit(probability: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.log(probability) - np.log1p(-probability))


def modest_scale(logits: Array, probabilities: Callable[[Array], Float64s]) -> float:
    """The factor on `logits` under which 99% of their rows have no probability above 0.8.

    With no real label to calibrate on, a model can rank its answers but cannot vouch for any.
    """
    sample, low, high = logits[:: len(logits) // _MODEST_ROWS + 1], 0.0, 8.0
    for _ in range(20):
        middle = (low + high) / 2
        surest = np.quantile(probabilities(middle * sample).max(axis=1), 0.99)
        low, high = (low, middle) if surest > _MODEST_CONFIDENCE else (middle, high)
    return high


def fit_blend(
    scores: Float32s,
    truth: Array,
    weights: Array,
    start: Float64s,
    lowest: Float64s,
    spread: float = _PRIOR_SPREAD,
    unscored: int = 0,
) -> Float64s:
    """The weights a >= `lowest` under which softmax(sum_v a[v] * scores[v]) best predicts `truth`.

    `scores` is (members, classes, rows). `start` is the first guess and the centre of the prior.
    Solved by Newton's method, holding still the weights that press against their bound.
    `unscored` counts further rows, which no member could have got right.
    """
    # Measured from the true class, scores give the loss and its gradient with no cancellation.
    gaps = scores - scores[:, truth, np.arange(truth.size)][:, None, :]
    # As in Platt (1999), a couple of rows' worth of the truth is spread over all classes, so that
    # a small sample with no mistakes does not claim certainty.
    smoothing = (2 + unscored) / (truth.size + 2 + unscored)
    gaps -= np.float32(smoothing) * gaps.mean(axis=1, keepdims=True)
    precision = spread**-2

    def evaluate(blend: Float64s) -> tuple[float, Float32s]:
        shares = np.einsum("v,vkn->kn", blend.astype(np.float32), gaps)
        top = shares.max(axis=0)
        shares -= top
        np.exp(shares, out=shares)
        total = shares.sum(axis=0)
        shares /= total
        loss = ((np.log(total) + top) * weights).sum(dtype=np.float64)
        return loss + precision / 2 * ((blend - start) ** 2).sum(), shares

    blend = start
    loss, shares = evaluate(blend)
    for _ in range(_MOST_STEPS):
        tilted = gaps * shares
        means = tilted.sum(axis=1, dtype=np.float64)
        gradient = (means * weights).sum(axis=1) + precision * (blend - start)
        moments = np.einsum("vkn,ukn->vun", tilted, gaps) - means[:, None] * means
        hessian = (moments * weights).sum(axis=2) + precision * np.eye(start.size)
        free = ((blend > lowest) | (gradient < 0)).nonzero()[0]
        move = np.zeros(start.size)
        move[free] = -np.linalg.solve(hessian[free][:, free], gradient[free])
        # The Newton decrement: stop when less than a twentieth of a nat is left to gain in all.
        if -(gradient * move).sum() < 0.1:
            break
        for size in 0.5 ** np.arange(20):
            trial = np.maximum(blend + size * move, lowest)
            trial_loss, shares = evaluate(trial)
            if trial_loss < loss:
                break
        else:
            break
        blend, loss = trial, trial_loss
    return blend


def shrinkage(logits: Array, truth: Array, parameters: int) -> float:
    """The factor that undoes the overfitting of `logits`, which were fitted to the 0s and 1s of
    `truth` with so many `parameters` (van Houwelingen and le Cessie 1990)."""
    signs, prior = 2 * truth - 1, logit(float(np.clip(truth.mean(), 1e-6, 1 - 1e-6)))
    gained = np.logaddexp(0, -signs * prior).sum() - np.logaddexp(0, -signs * logits).sum()
    return float(max(1 - parameters / max(2 * gained, 1e-9), _LEAST_SHRINKAGE))


def fit_bend(logits: Float32s, truth: Array, weights: Array, unscored: int = 0) -> Float64s:
    """The slopes with which `bend` best predicts `truth` from `logits` (rows, classes).

    One-against-the-rest scores grow too fast at the top and too slowly in the middle, and no single
    temperature mends both.
    """
    pieces = np.stack(_pieces(np.ascontiguousarray(_above_median(logits).T)))
    bounds = np.ones(SLOPES), np.full(SLOPES, _LEAST_SLOPE)
    return fit_blend(pieces, truth, weights, *bounds, _SLOPE_SPREAD, unscored)


def bend(logits: Array, slopes: Float64s) -> Float64s:
    """Stretch each range of the log-odds by its own slope. Classes keep their order."""
    pieces = _pieces(_above_median(logits.astype(np.float64)))
    return np.asarray(sum(slope * piece for slope, piece in zip(slopes, pieces, strict=True)))


def unbend(logits: Array, slopes: Float64s) -> Float32s:
    """One row of log-odds that `bend` turns into `logits`, but for a constant."""
    corners = np.clip(_KNOTS, -1e4, 1e4)
    heights = np.append(0, np.cumsum(slopes * np.diff(corners))) + slopes[0] * corners[0]
    return np.asarray(np.interp(_above_median(logits[None])[0], heights, corners), np.float32)


def _above_median(logits: Array) -> Array:
    middle = (logits.shape[1] - 1) // 2
    return np.asarray(logits - np.partition(logits, middle, axis=1)[:, middle, None])


def _pieces(values: Array) -> list[Array]:
    """How far each value reaches into each range between knots, counted from 0."""
    return [np.clip(values, low, high) - max(low, 0) for low, high in pairwise(_KNOTS)]


def best_threshold(probabilities: Float64s, positive: Array, weights: Array, goal: str) -> float:
    """A cut on `probabilities`, halfway to the next lower score.

    "f1" gives the highest F1. "recall=R" gives the highest cut with that recall, and "precision=P"
    the lowest with that precision or, if none has it, the most precise.
    """
    order = np.argsort(-probabilities, kind="stable")
    ranked, weights = probabilities[order], weights[order].astype(np.float64)
    found, read = np.cumsum(weights * positive[order]), np.cumsum(weights)
    name, _, level = goal.partition("=")
    if name == "f1":
        worth = 2 * found / (read + found[-1])
    elif name == "recall":
        # A new positive row is as likely to fall below all n seen ones as into any other gap.
        count = np.count_nonzero(positive)
        wanted = min(float(level) * (count + 1) / (count + 0.5), 1) * found[-1]
        worth = (found >= wanted * (1 - 1e-9)) * 1.0
    else:
        worth = np.where(found >= float(level) * read, 1 + found, found / read)
    following = np.append(ranked[1:], 0)
    best = np.where(following < ranked, worth, -1).argmax()
    return float(ranked[best] + following[best]) / 2
