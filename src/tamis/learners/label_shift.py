"""Label shift: estimate or preserve how common each class is among unlabelled rows.

A method that centres or clusters unlabelled rows drifts towards classes of equal size, or of the
sizes that they have among the labelled rows. These functions prevent that.
"""

import numpy as np

from tamis.native.arrays import Array, Float64s, softmax

# The softmax that counts each class's rows is annealed through these, in standard deviations.
_TEMPERATURES = (0.3, 0.1, 0.03)
_STEPS_PER_TEMPERATURE = 25
_EM_STEPS = 50
# The weight of the labelled rows' class shares, relative to that of the estimated shares.
_PRIOR_WEIGHT = 0.04
_MAX_ROWS = 2_000


def offsets_for_counts(scores: Array, reference: Array) -> Array:
    """Return offsets to `scores` under which each class wins as many rows as in `reference`.

    Both are (rows, classes), on about the same scale. The method is Sinkhorn iteration.
    """
    scores = _sample_rows(scores)
    reference = _sample_rows(reference)
    offsets = (reference - scores).mean(axis=0, dtype=np.float64)
    std = (reference - reference.mean(axis=1, keepdims=True)).std(axis=0).mean() + 1e-3
    for temperature in std * np.array(_TEMPERATURES):
        target_counts = softmax(reference / temperature).sum(axis=0) + 0.01
        for _ in range(_STEPS_PER_TEMPERATURE):
            estimated = softmax((scores + offsets) / temperature).sum(axis=0) + 0.01
            offsets += temperature * np.log(target_counts / estimated).clip(-3, 3)
    return np.asarray(offsets)


def estimate_label_shift(unlabelled: Float64s, labelled: Float64s) -> Float64s:
    """Return the ratio of each class's share of the unlabelled rows to that of the labelled ones.

    Both are calibrated probabilities (rows, classes). The method is the expectation maximisation of
    Saerens et al. 2002, "Adjusting the outputs of a classifier to new a priori probabilities".
    """
    unlabelled = _sample_rows(unlabelled)
    labelled_shares = labelled.mean(axis=0) + 1e-12
    ratios = np.ones(labelled_shares.size)
    for _ in range(_EM_STEPS):
        estimated = reweight(unlabelled, ratios).mean(axis=0)
        ratios = (estimated / labelled_shares + _PRIOR_WEIGHT) / (1 + _PRIOR_WEIGHT)
    return ratios


def reweight(probabilities: Float64s, ratios: Float64s) -> Float64s:
    """Return the probabilities in a population where each class is `ratios` times as common."""
    weighted = probabilities * ratios
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))


def _sample_rows(rows: Array) -> Array:
    """Sample at random, since evenly spaced rows could follow a pattern in the file."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS]]
