"""The learners `forest` and `boosting`."""

from collections.abc import Callable

from tamis.learners.tree_ensembles import grow_boosted_trees, grow_forest
from tamis.learners.trees import Trees
from tamis.model.training.job import LearnerResult, TrainingJob
from tamis.model.training.nonlinear_result import nonlinear_result
from tamis.model.training.preparation import plan_job_folds, prepare
from tamis.model.training.task import NO_FOLD
from tamis.native.arrays import Float32s
from tamis.native.sparse import CSRMatrix


def train_forest(job: TrainingJob) -> LearnerResult:
    """Train a calibrated random forest."""
    return _train(job, grow_forest)


def train_boosting(job: TrainingJob) -> LearnerResult:
    """Train calibrated gradient-boosted trees."""
    return _train(job, grow_boosted_trees)


def _train(job: TrainingJob, grow: Callable[..., Trees]) -> LearnerResult:
    config = job.config
    settings = {name: value for name, value in config.preset.settings.items() if name != "resample"}
    prepared = prepare(job, plan_job_folds(job), joined=True, prune=True).resample()
    task = prepared.task

    def grow_without(fold: int) -> Trees:
        return grow(task.examples(fold), config.seed, config.threads, **settings)

    def score(fold: int, rows: CSRMatrix) -> Float32s:
        return grow_without(fold).scores(rows, task.targets.is_multiclass)

    blend = prepared.fit_blend([task.held_out_scores(score)], [1.0])
    return nonlinear_result(prepared, grow_without(NO_FOLD), blend)
