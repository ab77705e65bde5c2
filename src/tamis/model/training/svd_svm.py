"""The learner `svd-svm`: an SVM, with an optional kernel, on a truncated SVD of the terms."""

from dataclasses import replace

from tamis.learners.projection import learn_projection
from tamis.model.training.ensemble import train_members
from tamis.model.training.job import LearnerResult, TrainingJob
from tamis.model.training.nonlinear_result import nonlinear_result
from tamis.model.training.preparation import plan_job_folds, prepare
from tamis.model.training.views import View
from tamis.native.sparse import from_dense


def train(job: TrainingJob) -> LearnerResult:
    """Project the rows, and train a linear SVM on the projection.

    The projection sees no labels, so the inner folds share it, as they share the IDF.
    """
    config = job.config
    settings = config.preset.settings
    plan = plan_job_folds(job, uses_lanes=True)
    prepared = prepare(job, plan, joined=True, prune=True).resample()
    task = prepared.task
    rows, width = task.views["terms"]
    projection = learn_projection(
        rows, width, config.seed, settings["dimensions"], settings["kernel"], task.sources
    )
    projected = replace(
        task,
        views={"terms": View(from_dense(projection.scores(rows)), projection.weights.shape[1])},
        held_out={"terms": from_dense(projection.scores(task.held_out["terms"]))},
    )
    (member,) = config.preset.members
    (svm,) = train_members([member], projected, config.seed, config.threads)
    blend = prepared.fit_blend([svm.scores], [member.default_weight])
    head = projection._replace(weights=projection.weights @ svm.weights)
    return nonlinear_result(prepared, head, blend, svm.biases)
