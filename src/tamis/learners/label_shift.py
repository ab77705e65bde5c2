"""How common each class is among unlabelled rows.

A method that centres or clusters unlabelled rows drifts towards classes of equal size, or of the
sizes that they have among the labelled rows. These functions hold it back.
"""

import numpy as np

from tamis.native.arrays import Array, Float64s, softmax

# The softmax that counts a class's rows cools down through these, in standard deviations.
_TEMPERATURES, _STEPS = (0.3, 0.1, 0.03), 25
# What the labelled rows' class shares weigh, beside 1 for those that are found in the others.
_PRIOR_WEIGHT = 0.04
_MOST_ROWS = 2_000


def offsets_for_counts(scores: Array, reference: Array) -> Array:
    """What to add to each class's `scores` so that it wins as many rows as under `reference`.

    Both are (rows, classes), on about the same scale. The method is Sinkhorn's.
    """
    scores, reference = _sampled(scores), _sampled(reference)
    offsets = (reference - scores).mean(axis=0, dtype=np.float64)
    spread = (reference - reference.mean(axis=1, keepdims=True)).std(axis=0).mean() + 1e-3
    for temperature in spread * np.array(_TEMPERATURES):
        wanted = softmax(reference / temperature).sum(axis=0) + 0.01
        for _ in range(_STEPS):
            found = softmax((scores + offsets) / temperature).sum(axis=0) + 0.01
            offsets += temperature * np.log(wanted / found).clip(-3, 3)
    return np.asarray(offsets)


def label_shift(unlabelled: Float64s, labelled: Float64s) -> Float64s:
    """How many times commoner each class is among the unlabelled rows than among the labelled.

    Both are calibrated probabilities (rows, classes). The method is the expectation maximisation of
    Saerens et al. 2002, "Adjusting the outputs of a classifier to new a priori probabilities".
    """
    unlabelled, before = _sampled(unlabelled), labelled.mean(axis=0) + 1e-12
    ratios = np.ones(before.size)
    for _ in range(2 * _STEPS):
        found = reweighted(unlabelled, ratios).mean(axis=0)
        ratios = (found / before + _PRIOR_WEIGHT) / (1 + _PRIOR_WEIGHT)
    return ratios


def reweighted(probabilities: Float64s, ratios: Float64s) -> Float64s:
    """The probabilities where each class is `ratios` times as common."""
    weighted = probabilities * ratios
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))


def _sampled(rows: Array) -> Array:
    """Every so many rows of a file could follow a pattern in it, so they are drawn at random."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
