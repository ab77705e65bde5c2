"""Interpret a learning curve or a validation curve: overfitting, and the value of more labels."""

import math
from typing import Literal

from tamis.errors import plural
from tamis.evaluation.metrics import Metric
from tamis.evaluation.significance import Difference, Estimate

FitDiagnosis = Literal["overfits", "underfits", "fits"]

# A model overfits if it does this much better on its training rows than on held-out rows.
_OVERFIT_GAP = 0.05
# For a loss, the gap must also be this share of the held-out loss.
_OVERFIT_LOSS_SHARE = 0.25
# A model underfits if even its training rows score worse than this.
_MIN_GOOD_SCORE = 0.9
_MAX_GOOD_LOSS = 0.3
# The gain that justifies labelling twice as many rows.
_MIN_WORTHWHILE_GAIN = 0.005


def diagnose_fit(train: Estimate, test: Estimate, metric: Metric) -> FitDiagnosis:
    """Decide, from the training and held-out scores, whether a model overfits or underfits."""
    if metric.sign > 0:
        max_gap = _OVERFIT_GAP
        fits_training_rows = train.mean >= _MIN_GOOD_SCORE
    else:
        max_gap = max(_OVERFIT_GAP, _OVERFIT_LOSS_SHARE * test.mean)
        fits_training_rows = train.mean <= _MAX_GOOD_LOSS
    if metric.sign * (train.mean - test.mean) > max_gap:
        return "overfits"
    return "fits" if fits_training_rows else "underfits"


def describe_fit(diagnosis: FitDiagnosis, train: Estimate, test: Estimate, metric: Metric) -> str:
    """Put a diagnosis into a clause, with the scores behind it."""
    verdict = {
        "overfits": "the model overfits",
        "underfits": "the model underfits, or the text says little about the labels",
        "fits": "the model neither overfits nor underfits",
    }[diagnosis]
    return (
        f"{verdict}: {metric.title} is {train.mean:.3f} on its training rows "
        f"and {test.mean:.3f} on held-out rows"
    )


def are_more_labels_worthwhile(gain: Difference, metric: Metric) -> bool | None:
    """Whether the last doubling of the rows gained enough to justify another.

    Returns None if the gain is too uncertain to tell.
    """
    if math.isnan(gain.error):
        return None
    improvement = metric.sign * gain.mean
    if improvement > max(_MIN_WORTHWHILE_GAIN, gain.error):
        return True
    return False if improvement + gain.error < 2 * _MIN_WORTHWHILE_GAIN else None


def describe_label_gain(
    worthwhile: bool | None, gain: Difference, sizes: tuple[int, int], metric: Metric
) -> str:
    """Say whether to label more, and what was gained between the two training `sizes`."""
    verdict = {
        True: "More labels look worthwhile",
        False: "More labels look unlikely to help much",
        None: "Whether more labels would help is unclear",
    }[worthwhile]
    error = "" if math.isnan(gain.error) else f" (standard error {gain.error:.3f})"
    return (
        f"{verdict}: going from {sizes[0]:,} to {plural(sizes[1], 'row')} changed {metric.title} "
        f"by {gain.mean:+.3f}{error}."
    )
