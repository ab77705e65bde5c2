"""Fit a `Classifier` on counted rows, and settle how it will choose its answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.errors import TamisError
from tamis.features.counts import Corpus
from tamis.features.documents import take_documents
from tamis.model.decision import Decision, weigh_classes
from tamis.model.targets import (
    LabelSource,
    Targets,
    check_classes,
    is_imbalanced,
    rarer_class,
    row_weights,
)
from tamis.native.arrays import Float32s
from tamis.options.values import parsed

if TYPE_CHECKING:
    from tamis.model.classifier import Classifier
    from tamis.model.training.gradient_descent import DevSet
    from tamis.model.training.learners import Fit
    from tamis.model.training.task import Need


def fit_counted(
    model: Classifier,
    corpus: Corpus,
    targets: Targets,
    sample_weight: Any = None,
    *,
    dev: DevSet | None = None,
    record: bool = False,
    every_row: bool = False,
    folds: int | None = None,
    frame: Any = None,
    done: Callable[[float], None] = lambda share: None,
) -> Fit:
    """Fit on the result of `Classifier.count`, which is used up.

    `record` fills `history_`. With `every_row`, each row gets held-out log-odds in the result,
    from this many `folds` or else from five to ten. `done` is told how far fine-tuning is.
    With `frame`, the rows that were counted, the model does not memorise provisional labels.
    """
    # Prediction does without the learners, and so without importing them.
    from tamis.model.training.learners import fit_model
    from tamis.model.training.task import MIN_CALIBRATION_ROWS, Run

    weights = row_weights(sample_weight, corpus.fingerprints.size, len(targets.codes))
    kept = weights.nonzero()[0]
    if kept.size < weights.size:
        corpus, targets, weights = corpus.take(kept), targets.take(kept), weights[kept]
    recipe, decision = model.recipe(), plan_decision(model, targets, weights)
    fields = corpus.named_fields
    if dev is not None and dev.stops and not recipe.stops_early:
        raise TamisError(
            "Only maxent, logistic and finetune stop early on dev rows. Choose one of them."
        )
    goal = threshold_goal(model) if decision.threshold is not None else None
    need: Need = "every row" if every_row else "threshold" if goal else "calibration"
    # Every row of a random sample is precious, and so gets a held-out score.
    if targets.sample is not None and not recipe.finetunes and weights.size >= MIN_CALIBRATION_ROWS:
        need = "every row"
    run = Run(
        int(model.seed),
        model.checked_threads(),
        need,
        decision.class_weights,
        dev,
        record,
        folds,
        model.descriptions,
        done,
    )
    fit = fit_model(corpus, targets, weights, recipe, run)
    if targets.provisional is not None and frame is not None:
        from tamis.model.training.memorisation import without_provisional

        documents = take_documents(model.documents(frame, fields), kept)
        fit = without_provisional(fit, documents, targets.provisional, run.threads)
    decision = replace(decision, slopes=fit.slopes)
    if fit.resampling_ratio is not None:
        worth = 1 if decision.class_weights is None else decision.class_weights
        decision = replace(decision, class_weights=worth * fit.resampling_ratio)
    if targets.sample is not None and not every_row:
        from tamis.model.training.prior_correction import true_to_sample

        fit = true_to_sample(fit, decision, targets)
    if goal:
        decision = decision.tuned(goal, fit.logits, fit.plan.held_out, targets, weights)
    model.model_, model.decision_, model.calibrated_ = fit.model, decision, fit.plan.enough
    model.fingerprints_, model.history_ = fit.plan.fingerprints, fit.history
    if corpus.originals is not None:
        model.fingerprints_ = np.unique(corpus.fingerprints)
    model.label_source_ = LabelSource()
    return fit


def threshold_goal(model: Classifier) -> str | None:
    """What training looks for in a threshold, unless it was given as a number."""
    goal = parsed("threshold", model.threshold) if isinstance(model.threshold, str) else None
    return "f1" if goal == "auto" else goal if isinstance(goal, str) else None


def resolve_threshold(model: Classifier, imbalanced: bool) -> Any:
    """`threshold`, with "auto" made "f1" if a class is rare and has no other help."""
    threshold = model.threshold
    threshold = parsed("threshold", threshold) if isinstance(threshold, str) else threshold
    if threshold != "auto":
        return threshold
    resamples = parsed("resample", model.get_params()["resample"])
    return "f1" if imbalanced and model.class_weight is None and not resamples else None


def plan_decision(model: Classifier, targets: Targets, weights: Float32s) -> Decision:
    """How answers will be chosen. A threshold that training is yet to find stands at 0.5."""
    check_classes(targets)
    imbalanced = is_imbalanced(targets, weights)
    threshold = resolve_threshold(model, imbalanced)
    rarer = None
    if targets.is_binary and (imbalanced or threshold is not None):
        rarer = rarer_class(targets, weights)
    class_weights = weigh_classes(model.class_weight, targets, weights)
    decision = Decision(targets.classes, targets.form, class_weights, rarer)
    return decision.adjusted(model.positive, 0.5 if isinstance(threshold, str) else threshold)
