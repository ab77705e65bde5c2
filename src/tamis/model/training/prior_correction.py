"""Where a model chose most rows for labelling, only a random sample says how common classes are."""

from dataclasses import replace

import numpy as np

from tamis.model.calibration import unbend
from tamis.model.decision import Decision
from tamis.model.targets import Targets
from tamis.model.training.blend import prior_logits
from tamis.model.training.learners import Fit
from tamis.native.arrays import Float32s

# The spreads, in log-odds, that the shifts of classes may have.
_SPREADS = (0.1, 0.3, 1.0, 3.0)
_STEPS = 60


def true_to_sample(fit: Fit, decision: Decision, targets: Targets) -> Fit:
    """Shift each class's log-odds until the sample's held-out rows get it as often as they have it.

    The result's held-out rows are the sample's alone, so that a threshold is found on those too.
    """
    assert targets.sample is not None
    inside = targets.sample[fit.plan.held_out]
    rows, logits = fit.plan.held_out[inside], fit.logits[inside]
    shift = _shift(logits, targets.take(rows), decision)
    totals = targets.take(targets.sample).totals() + 0.5
    everything = targets.sample.sum() + 1 if targets.multi_label else totals.sum()
    priors = prior_logits(totals, float(everything), targets)
    priors = priors if decision.slopes is None else unbend(priors, decision.slopes)
    model = replace(fit.model, biases=fit.model.biases + shift, priors=priors)
    # A threshold that rested on a row or two would be worse than a guess from the priors.
    kept = 0 if targets.sample_shortfall() else rows.size
    plan = replace(fit.plan, held_out=rows[:kept], enough=fit.plan.enough and kept > 0)
    return replace(fit, model=model, logits=logits[:kept] + shift, plan=plan)


def _shift(logits: Float32s, truth: Targets, decision: Decision) -> Float32s:
    """The likeliest under a Gaussian prior. With many classes, each has few rows in the sample, so
    the prior's spread is the one that best explains how far off they all are."""
    counts, shift = (
        truth.totals()[truth.output_classes],
        np.zeros(truth.output_classes.size, np.float32),
    )
    precision = _SPREADS[-1] ** -2
    if not len(logits):
        return shift
    for step in range(_STEPS):
        shares = decision.probabilities(logits + shift)[:, truth.output_classes]
        gaps, curvature = counts - shares.sum(axis=0), (shares * (1 - shares)).sum(axis=0)
        if not step and counts.size > 1:
            tried = np.c_[np.array(_SPREADS) ** -2]
            evidence = gaps**2 / (curvature + tried) - np.log1p(curvature / tried)
            precision = tried[evidence.sum(axis=1).argmax(), 0]
        shift += 0.4 * ((gaps - precision * shift) / (curvature + precision)).clip(-1, 1)
    return shift
