"""What a curve means, in sentences: over- or underfitting, and the worth of more labels."""

import math
from typing import Literal

from tamis.errors import counted
from tamis.evaluation.metrics import Metric
from tamis.evaluation.significance import Difference, Estimate

Fitting = Literal["overfits", "underfits", "fits"]

# For scores from 0 to 1: a gap that matters, a good score, and a gain worth twice the labels.
_WIDE_GAP, _GOOD, _WORTHWHILE = 0.05, 0.9, 0.005
# For losses: a gap that matters is also this share of the loss, and a good loss is under this.
_WIDE_SHARE, _LOW = 0.25, 0.3


def diagnose_fit(train: Estimate, test: Estimate, metric: Metric) -> Fitting:
    gap = metric.sign * (train.mean - test.mean)
    if gap > (_WIDE_GAP if metric.sign > 0 else max(_WIDE_GAP, _WIDE_SHARE * test.mean)):
        return "overfits"
    good = train.mean >= _GOOD if metric.sign > 0 else train.mean <= _LOW
    return "fits" if good else "underfits"


def describe_fit(fitting: Fitting, train: Estimate, test: Estimate, metric: Metric) -> str:
    figures = f"{metric.title} is {train.mean:.3f} on its training rows"
    figures += f" and {test.mean:.3f} on unseen ones"
    return {
        "overfits": f"the model overfits: {figures}",
        "underfits": f"the model underfits, or the text says little about the labels: {figures}",
        "fits": f"the model neither overfits nor underfits: {figures}",
    }[fitting]


def are_more_labels_worthwhile(gain: Difference, metric: Metric) -> bool | None:
    """Whether doubling the rows gained enough to do so again. None if noise hides that."""
    better = metric.sign * gain.mean
    if math.isnan(gain.error):
        return None
    if better > max(_WORTHWHILE, gain.error):
        return True
    return False if better + gain.error < 2 * _WORTHWHILE else None


def describe_label_gain(
    worth: bool | None, gain: Difference, sizes: tuple[int, int], metric: Metric
) -> str:
    opening = {
        True: "More labels look worthwhile",
        False: "More labels look unlikely to help much",
        None: "Whether more labels would help is unclear",
    }[worth]
    noise = "" if math.isnan(gain.error) else f" (standard error {gain.error:.3f})"
    return (
        f"{opening}: going from {sizes[0]:,} to {counted(sizes[1], 'row')} changed {metric.title} "
        f"by {gain.mean:+.3f}{noise}."
    )
