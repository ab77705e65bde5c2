"""Fit a `Classifier` on counted rows, and settle how it will choose its answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.errors import TamisError
from tamis.features.counts import Corpus
from tamis.features.documents import take_documents
from tamis.model.calibration import MIN_CALIBRATION_ROWS
from tamis.model.config import ModelConfig
from tamis.model.featurize import read_documents
from tamis.model.fitted import FittedModel
from tamis.model.targets import (
    Targets,
    row_weights,
)
from tamis.model.training.decision_rule import goal_to_tune, plan_decision
from tamis.native.arrays import Float32s

if TYPE_CHECKING:
    from tamis.model.training.job import DevSet
    from tamis.model.training.task import Need, Plan


@dataclass(frozen=True)
class FitResult:
    model: FittedModel
    logits: Float32s
    plan: Plan


def fit_model(
    config: ModelConfig,
    corpus: Corpus,
    targets: Targets,
    sample_weight: Any = None,
    *,
    dev: DevSet | None = None,
    record_history: bool = False,
    every_row: bool = False,
    folds: int | None = None,
    frame: Any = None,
    done: Callable[[float], None] = lambda share: None,
) -> FitResult:
    """Fit on the result of `Classifier.count`, which is used up.

    With `every_row`, each row gets held-out log-odds in the result,
    from this many `folds` or else from five to ten. `done` is told how far fine-tuning is.
    With `frame`, the rows that were counted, the model does not memorise provisional labels.
    """
    # Prediction does without the learners, and so without importing them.
    from tamis.model.training.learners import train_learner
    from tamis.model.training.task import Run

    weights = row_weights(sample_weight, corpus.fingerprints.size, len(targets.codes))
    kept = weights.nonzero()[0]
    if kept.size < weights.size:
        corpus, targets, weights = corpus.take(kept), targets.take(kept), weights[kept]
    recipe, decision = config.preset, plan_decision(config, targets, weights)
    fields = corpus.named_fields
    if dev is not None and dev.stops and not recipe.stops_early:
        raise TamisError(
            "Only maxent, logistic and finetune stop early on dev rows. Choose one of them."
        )
    goal = goal_to_tune(config, decision)
    need: Need = "every row" if every_row else "threshold" if goal else "calibration"
    # Every row of a random sample is precious, and so gets a held-out score.
    if targets.sample is not None and not recipe.finetunes and weights.size >= MIN_CALIBRATION_ROWS:
        need = "every row"
    run = Run(
        config.seed,
        config.threads,
        need,
        decision.class_weights,
        dev,
        record_history,
        folds,
        config.options.descriptions,
        done,
    )
    fit = train_learner(corpus, targets, weights, recipe, run)
    if targets.provisional is not None and frame is not None:
        from tamis.model.training.memorisation import without_provisional

        documents = take_documents(read_documents(config, frame, fields), kept)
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
    fingerprints = fit.plan.fingerprints
    if corpus.originals is not None:
        fingerprints = np.unique(corpus.fingerprints)
    model = FittedModel(
        config, fit.model, decision, fingerprints, fit.plan.enough, history=fit.history
    )
    return FitResult(model, fit.logits, fit.plan)
