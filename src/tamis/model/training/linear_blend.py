"""The learner of `fast`, `balanced`, `svm`, `nb` and `nbsvm`: a blend of linear models."""

from tamis.model.linear import LinearModel
from tamis.model.training.blend import Blend, BlendFitter
from tamis.model.training.ensemble import sum_members, train_members
from tamis.model.training.job import LearnerResult, TrainingJob
from tamis.model.training.preparation import PreparedJob, plan_job_folds, prepare


def train(job: TrainingJob) -> LearnerResult:
    """Train the preset's members, and sum them into one linear model."""
    plan = plan_job_folds(job, uses_lanes=not job.corpus.n_unlabelled)
    prepared = prepare(job, plan, joined=False).resample()
    return prepared.result(*train_linear_members(prepared, prepared.fit_blend))


def train_linear_members(
    prepared: PreparedJob, fit_blend: BlendFitter
) -> tuple[LinearModel, Blend]:
    """Train the members, also on any unlabelled rows, and sum them as `fit_blend` weighs them."""
    config = prepared.job.config
    task = prepared.task
    members = [member for member in config.preset.members if member.view in task.views]
    models = train_members(members, task, config.seed, config.threads)
    blend = fit_blend(
        [model.scores for model in models], [member.default_weight for member in members]
    )
    if prepared.unlabelled is None:
        weights, biases = sum_members(members, models, blend.member_weights[: len(members)])
    else:
        from tamis.model.training.self_training import self_train

        weights, biases, blend = self_train(
            members, models, blend, task, prepared.unlabelled, config, fit_blend
        )
    views = prepared.views
    fields = views.to_field_weights(weights)
    return LinearModel(views.layout.settings, fields, biases + blend.offsets, blend.priors), blend
