"""Fit the weights under which held-out scores become calibrated log-odds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tamis.model.calibration import (
    MIN_CALIBRATION_ROWS,
    fit_bend,
    fit_blend,
    modest_scale,
    shrinkage,
    unbend,
)
from tamis.model.decision import Decision
from tamis.model.targets import Targets, is_imbalanced
from tamis.model.training.task import Plan
from tamis.native.arrays import Bools, Float32s, Float64s

# The first member never drops out, so that a model of near-noise still ranks documents.
_LEAST_SHARE = 0.1
# From so many rows on, the usual shares of word models are not too sure. An encoder needs fewer.
TRUSTED_ROWS, TRUSTED_ROWS_WITH_ENCODER = 60, 16


@dataclass(frozen=True)
class Blend:
    shares: Float32s
    """The weight of each member."""
    offsets: Float32s
    """What is added to each output."""
    priors: Float32s
    logits: Float32s
    """(held-out rows, outputs)"""
    slopes: Float64s | None = None
    """The bend that calibrates three or more exclusive classes."""


Blender: TypeAlias = Callable[[list[Float32s], list[float]], Blend]
"""`blend` for one task: it takes the members' held-out scores and their usual shares."""


def blend(
    members: Sequence[Float32s],
    usual: Sequence[float],
    targets: Targets,
    weights: Float32s,
    plan: Plan,
    trusted_rows: float = TRUSTED_ROWS,
) -> Blend:
    """Each of `members` is (outputs, held-out rows). With too few, they get the `usual` shares,
    which are scaled down where the rows are fewer than `trusted_rows`."""
    priors = prior_logits(targets.totals(weights), weights.sum(dtype=float), targets)
    count = len(usual)
    # A class with no rows, as happens inside a fold, must not stand out among the offsets.
    offsets = _offsets(targets, np.maximum(priors, -np.log(np.float32(2 * weights.size))))
    scores = np.empty((count + len(offsets), *members[0].shape), np.float32)
    scores[:count], scores[count:] = members, offsets[:, :, None]
    fitted = np.array([*usual] + [0.0] * len(offsets))
    # Scaling the log-odds changes no answer, but would overstate the chances of a rare class.
    may_scale = not (targets.multi_label or is_imbalanced(targets, weights))
    truth, weights = targets.take(plan.held_out), weights[plan.held_out]
    read: Bools | slice = slice(None) if truth.provisional is None else ~truth.provisional
    if plan.enough:
        lowest = np.array([_LEAST_SHARE] + [0.0] * (count - 1) + [-np.inf] * len(offsets))
        fitted = _fitted(scores[..., read], truth.take(read), weights[read], fitted, lowest)
        if may_scale and targets.is_binary:
            fit = np.einsum("v,vn->n", fitted, scores[:, 0, read])
            fitted *= shrinkage(fit, truth.codes[read], int(np.count_nonzero(fitted[:count])))
    elif truth.provisional is not None and truth.provisional.any():
        unscaled = np.einsum("v,vkn->nk", fitted, scores)
        fitted *= min(modest_scale(unscaled, Decision(truth.classes, truth.form).probabilities), 1)
    elif may_scale:
        rows = min(plan.fingerprints.size, MIN_CALIBRATION_ROWS)
        fitted *= min(rows / trusted_rows, 1) ** 0.5
    shares = fitted.astype(np.float32)
    logits, slopes = np.einsum("v,vkn->nk", shares, scores), None
    if plan.enough and targets.is_multiclass:
        slopes = fit_bend(logits[read], truth.codes[read], weights[read], _misses(targets, truth))
        priors = unbend(priors, slopes)
    return Blend(
        shares[:count], np.einsum("v,vk->k", shares[count:], offsets), priors, logits, slopes
    )


def prior_logits(totals: Float64s, everything: float, targets: Targets) -> Float32s:
    """The log-odds that give each class its share of `everything`."""
    # Keeps the log-odds finite for a class that no row has, or that all do.
    shares = np.clip(totals / everything, 1e-9, 1 - 1e-9)
    logits = np.log(shares)
    if not targets.is_multiclass:
        logits -= np.log1p(-shares)
    return np.asarray(logits[targets.output_classes], np.float32)


def _misses(targets: Targets, held_out: Targets) -> int:
    """How many rows of unknown classes would come with as many rows as were held out.

    A class of one row is never held out. Such rows show how often a new row will be of a class
    that the model lacks (Good 1953), so they still count against its confidence.
    """
    lone = int(np.count_nonzero((targets.totals() == 1) & (held_out.totals() == 0)))
    return lone * len(held_out.codes) // max(len(targets.codes) - lone, 1)


def _offsets(targets: Targets, priors: Float32s) -> Float32s:
    """Scores (count, outputs) that all rows share, with which the blend can shift classes."""
    ones, centred = np.ones_like(priors), priors - priors.mean()
    if targets.multi_label:
        return np.stack([ones, centred])
    return np.stack([ones if priors.size == 1 else centred])


def _fitted(
    scores: Float32s, targets: Targets, weights: Float32s, start: Float64s, lowest: Float64s
) -> Float64s:
    if targets.is_multiclass:
        return fit_blend(scores, targets.codes, weights, start, lowest)
    # Each (class, row) pair is a choice between "no", which scores 0, and "yes".
    yes = scores.reshape(len(scores), -1)
    truth = targets.indicators(targets.output_classes).T.ravel().astype(np.int64)
    pairs = np.stack([np.zeros_like(yes), yes], axis=1)
    return fit_blend(pairs, truth, np.tile(weights, scores.shape[1]), start, lowest)
