"""Score training rows, each by a model that saw neither it nor a duplicate of it."""

from collections.abc import Callable

import numpy as np

from tamis.data.columns.profiles import sample_evenly
from tamis.errors import TamisError
from tamis.evaluation.error_analysis import Mistake, find_confident_mistakes, limit_mistakes
from tamis.evaluation.metrics import EvalPredictions, concat_predictions
from tamis.evaluation.splits import Split
from tamis.evaluation.trials import Candidate, Trial, Trials
from tamis.model.compression import compress
from tamis.model.targets import is_imbalanced
from tamis.native.simd import LANES

MIN_ROWS_TO_SCORE = 10
# Large data is scored on fewer of the folds: as many as fit in this much work (matrix entries times
# solver passes, a few seconds), but enough to hold out this many rows, and of a rare class.
_AFFORDABLE = 12_000_000
_ENOUGH_ROWS, _ENOUGH_RARE_ROWS = 2_000, 300
# About how many times more work an entry is for these than for a linear model.
_SLOW = {"svd": 30, "forest": 200, "boosting": 200}


def predict_held_out(
    trials: Trials, splits: list[Split], done: Callable[[float], None], size: int | None = None
) -> tuple[EvalPredictions, list[Mistake], EvalPredictions]:
    """Fit a copy of the model, vocabulary and threshold too, in each split.

    With a `size`, each is shrunk to that, and only the last result is of the whole models.
    """

    def measure(trial: Trial) -> tuple[EvalPredictions, list[Mistake], EvalPredictions]:
        model, predicted = trial.model, trial.test
        if size is not None:
            sample = model.documents(sample_evenly(trial.data.frame[trial.seen]), model.fields_)
            predicted = trial.predict_test_rows(model := compress(model, size, sample=sample))
        return predicted, find_confident_mistakes(model, trial.unseen, predicted), trial.test

    (results,) = trials.run([Candidate()], splits, measure, done)
    if isinstance(results, TamisError):
        raise results
    surest = sorted((m for _, found, _ in results for m in found), key=lambda m: m.confidence)
    # With repeated splits, a row comes up several times.
    distinct = {mistake.row: mistake for mistake in surest}.values()
    surest = sorted(distinct, key=lambda mistake: -mistake.confidence)
    mistakes = limit_mistakes(surest, lambda mistake: repr((mistake.label, mistake.prediction)))
    whole = concat_predictions([one[2] for one in results])
    return (
        whole if size is None else concat_predictions([one[0] for one in results]),
        mistakes,
        whole,
    )


def affordable_splits(trials: Trials, splits: list[Split]) -> list[Split]:
    """As many of the folds as are worth their time."""
    if trials.model.recipe().finetunes:
        return splits[:1]
    if trials.data.targets.sample is not None:
        return splits
    data, fields = trials.data, trials.counted(trials.model).fields
    distinct = data.targets.take(np.unique(data.duplicates, return_index=True)[1])
    work = sum(counts.rows.columns.size for counts in fields.values()) + 1
    work *= (1 + 2 * distinct.output_classes.size // LANES) * _SLOW.get(
        trials.model.recipe().method, 1
    )
    needed = _ENOUGH_ROWS / len(distinct.codes)
    if is_imbalanced(distinct):
        needed = max(needed, _ENOUGH_RARE_ROWS / max(distinct.totals().min(), 1))
    return splits[: int(max(np.ceil(needed * len(splits)), _AFFORDABLE // work))]
