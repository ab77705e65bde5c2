"""Score training rows, each by a model that saw neither it nor a duplicate of it."""

from typing import Any

import numpy as np
import polars as pl

from tamis.data.folds import deal, group_duplicates
from tamis.errors import TamisError
from tamis.evaluation.scores import Scores, score
from tamis.features.counts import Corpus
from tamis.model.classifier import Classifier
from tamis.model.targets import Targets, is_imbalanced
from tamis.native.arrays import Array, Float32s, Float64s, Int64s
from tamis.native.lanes import LANES
from tamis.native.threads import in_order

FOLDS = 5
FEWEST_DISTINCT_ROWS = 10
# Large data is scored on fewer of the folds: as many as fit in this much work (matrix entries times
# solver passes, a few seconds), but enough to hold out this many rows, and of a rare class.
_AFFORDABLE = 12_000_000
_ENOUGH_ROWS, _ENOUGH_RARE_ROWS = 2_000, 300


def score_held_out(
    model: Classifier, frame: pl.DataFrame, corpus: Corpus, targets: Targets, weights: Float32s
) -> Scores | None:
    """Fit a copy of `model`, vocabulary and threshold too, in each fold. None with too few rows."""
    decision = model.plan_decision(targets, weights)
    groups, firsts = group_duplicates(corpus.fingerprints)
    distinct = targets.take(firsts)
    classes_with_two = np.count_nonzero(distinct.totals() > 1)
    if firsts.size < FEWEST_DISTINCT_ROWS or classes_with_two < 2 - targets.multi_label:
        return None
    folds = deal(distinct.strata(), FOLDS, model.seed)[groups]
    count = _folds_to_run(corpus, distinct)
    parameters: dict[str, Any] = model.get_params() | ({"threads": 1} if count > 1 else {})
    # Whether there is a threshold, and for which class, must not flip from fold to fold.
    if decision.positive is not None:
        parameters["positive"] = decision.classes[decision.positive]
    if model.threshold == "auto":
        parameters["threshold"] = None if decision.threshold is None else "f1"

    def run(fold: int) -> tuple[Int64s, Float64s, Array]:
        seen, unseen = (folds != fold).nonzero()[0], (folds == fold).nonzero()[0]
        fitted = Classifier(**parameters)
        fitted.fit_counted(corpus.take(seen), targets.take(seen), weights[seen])
        logits = fitted.logits(frame[unseen])
        return unseen, fitted.decision_.probabilities(logits), fitted.decision_.choose(logits)

    try:
        parts = list(in_order(run, range(count), 1 if corpus.settings.functions else model.threads))
    except TamisError:
        # Without its fold, the rest had no terms or one class. A fault in the whole data or in the
        # settings is raised again when the model itself is fitted.
        return None
    rows, probabilities, chosen = map(np.concatenate, zip(*parts, strict=True))
    return score(targets.take(rows), probabilities, chosen, groups[rows], decision.positive)


def _folds_to_run(corpus: Corpus, distinct: Targets) -> int:
    entries = sum(counts.rows.columns.size for counts in corpus.fields.values())
    work = entries * (1 + 2 * distinct.scored.size // LANES)
    needed = _ENOUGH_ROWS / len(distinct.codes)
    if is_imbalanced(distinct):
        needed = max(needed, _ENOUGH_RARE_ROWS / distinct.totals().min())
    return int(min(max(np.ceil(needed * FOLDS), _AFFORDABLE // work), FOLDS))
