"""From counted documents and their labels to one calibrated linear model."""

from dataclasses import dataclass

import numpy as np

from tamis.errors import TamisError
from tamis.features.counts import Corpus
from tamis.model.calibration import fit_bend, fit_blend, unbend
from tamis.model.linear import LinearModel
from tamis.model.members import Trained, plan_folds, train_members
from tamis.model.presets import CHARACTERS, Preset
from tamis.model.targets import Targets
from tamis.model.views import Views
from tamis.native.arrays import Float32s, Float64s, Int64s

# The first member never drops out, so that a model of near-noise still ranks documents.
_LEAST_SHARE = 0.1
# Added to the log-odds of a class that no training row has.
_ABSENT = -200


@dataclass(frozen=True)
class Fit:
    model: LinearModel
    held_out: Int64s
    """The rows on which the blend was fitted. Empty when fixed weights were used."""
    held_out_logits: Float32s
    """(held-out rows, outputs)"""
    slopes: Float64s | None
    """The bend that calibrates three or more exclusive classes."""


def fit_linear(
    corpus: Corpus,
    targets: Targets,
    weights: Float32s,
    preset: Preset,
    seed: int,
    threads: int | None,
) -> Fit:
    views = Views(corpus, targets.scored.size)
    if "terms" not in views.matrices:
        raise TamisError(
            "There is nothing to learn from: every text is empty, or no term passes the stop "
            "words and the minimum number of rows. Check the text column and those settings."
        )
    plan = plan_folds(corpus.fingerprints, targets, preset.held_out_rows, seed)
    members = [*preset.members, *[CHARACTERS] * ("characters" in views.matrices)]
    trained = train_members(members, views.matrices, targets, weights, plan, seed, threads)

    priors = _prior_logits(targets, weights)
    # A class with no rows, as happens inside a fold, must not stand out among the offsets.
    offsets = _offsets(targets, np.maximum(priors, -np.log(np.float32(2 * weights.size))))
    scores = np.empty((len(members) + len(offsets), *trained[0].scores.shape), np.float32)
    scores[: len(members)] = [result.scores for result in trained]
    scores[len(members) :] = offsets[:, :, None]
    blend = np.array([member.share for member in members] + [0.0] * len(offsets))
    if plan.count:
        lowest = np.array([_LEAST_SHARE] + [0.0] * (len(members) - 1) + [-np.inf] * len(offsets))
        blend = _fitted(scores, targets.take(plan.held_out), weights[plan.held_out], blend, lowest)

    shares = blend.astype(np.float32)
    biases = np.einsum("v,vk->k", shares, np.vstack([[r.biases for r in trained], offsets]))
    biases[targets.totals()[targets.scored] == 0] += _ABSENT
    tables = _summed([member.view for member in members], trained, shares)
    logits, slopes = np.einsum("v,vkn->nk", shares, scores), None
    if plan.count and not (targets.multi_label or targets.two_way):
        slopes = fit_bend(logits, targets.codes[plan.held_out], weights[plan.held_out])
        priors = unbend(priors, slopes)
    model = LinearModel(corpus.settings, tuple(views.fold(tables)), biases, priors)
    return Fit(model, plan.held_out, logits, slopes)


def _prior_logits(targets: Targets, weights: Float32s) -> Float32s:
    totals, everything = targets.totals(weights), weights.sum(dtype=np.float64)
    # Keeps the log-odds finite for a class that no row has, or that all do.
    shares = np.clip(totals / everything, 1e-9, 1 - 1e-9)
    logits = np.log(shares)
    if targets.multi_label or targets.two_way:
        logits -= np.log1p(-shares)
    return np.asarray(logits[targets.scored], np.float32)


def _offsets(targets: Targets, priors: Float32s) -> Float32s:
    """Scores (count, outputs) that all rows share, with which the blend can shift classes."""
    ones, centred = np.ones_like(priors), priors - priors.mean()
    if targets.multi_label:
        return np.stack([ones, centred])
    return np.stack([ones if priors.size == 1 else centred])


def _fitted(
    scores: Float32s, targets: Targets, weights: Float32s, start: Float64s, lowest: Float64s
) -> Float64s:
    if not (targets.multi_label or targets.two_way):
        return fit_blend(scores, targets.codes, weights, start, lowest)
    # Each (class, row) pair is a choice between "no", which scores 0, and "yes".
    yes = scores.reshape(len(scores), -1)
    truth = targets.has(targets.scored).T.ravel().astype(np.int64)
    pairs = np.stack([np.zeros_like(yes), yes], axis=1)
    return fit_blend(pairs, truth, np.tile(weights, scores.shape[1]), start, lowest)


def _summed(views: list[str], trained: list[Trained], shares: Float32s) -> dict[str, Float32s]:
    """Each view's blended weights. The members' tables are used up in making them."""
    tables: dict[str, Float32s] = {}
    for view, result, share in zip(views, trained, shares, strict=False):
        table = np.multiply(result.weights, share, out=result.weights)
        if view in tables:
            tables[view] += table
        else:
            tables[view] = table
    return tables
