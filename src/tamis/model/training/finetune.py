"""The learner of `finetune`: as `semantic`, after the encoder is fine-tuned on the labels."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from tamis.encoders.encoder import Encoder, open_encoder
from tamis.encoders.finetune import Examples, Schedule, fine_tune
from tamis.features.documents import Documents
from tamis.features.settings import Field
from tamis.learners.optimisers import Checkpoint
from tamis.model.semantic import embed_documents
from tamis.model.targets import Targets, as_list
from tamis.model.training.folds import MAX_FOLDS
from tamis.model.training.job import LearnerResult, TrainingJob
from tamis.model.training.loss_weights import bias_shift, class_factors
from tamis.model.training.preparation import PreparedJob, plan_job_folds, prepare
from tamis.model.training.semantic_blend import blend_with_linear_members
from tamis.model.training.semantic_members import SemanticMembers, train_semantic_members
from tamis.native.arrays import Array, Float32s

# By default, training takes enough epochs for this many steps, within these limits.
_MIN_STEPS = 120
_MIN_EPOCHS = 2
_MAX_EPOCHS = 12
# The default learning rate is this over the encoder's width and the square root of its depth:
# 0.0001 for MiniLM, and the usual 0.00003 or so for BERT.
_LEARNING_RATE_SCALE = 0.094
# The final network never sees the fold that it stops on. From this size, that fold is a tenth.
_MIN_ROWS_FOR_SMALL_FOLD = 2_000


def train(job: TrainingJob) -> LearnerResult:
    """Fine-tune the encoder, and blend heads on its embeddings with the linear members."""
    if job.purpose == "calibration" and job.weights.size >= _MIN_ROWS_FOR_SMALL_FOLD:
        job = replace(job, n_splits=MAX_FOLDS)
    fields = job.corpus.named_fields
    prepared = prepare(job, plan_job_folds(job), joined=False)
    members, history = _train_tuned_members(prepared, fields)
    return replace(blend_with_linear_members(prepared, members), history=history)


def _train_tuned_members(
    prepared: PreparedJob, fields: list[Field]
) -> tuple[SemanticMembers, list[Checkpoint]]:
    """Tune a network without each fold, stopping early on that fold. The first fold's is kept.

    Its embeddings go to the members of `semantic`, and its classification layer is one more.
    """
    job = prepared.job
    task = prepared.task
    corpus = job.corpus
    assert corpus.encoder and corpus.documents and task.vectors is not None
    threads = job.config.threads
    encoder = open_encoder(corpus.encoder)
    factors = class_factors(task.targets, task.weights, job.class_weights)
    to_examples = partial(_to_examples, encoder, fields, task.targets.output_classes, factors)
    examples = to_examples(corpus.documents, task.targets, task.weights)
    dev = None
    if job.dev is not None and job.dev.stops:
        weights = np.ones(len(job.dev.targets.codes), np.float32)
        dev = to_examples(job.dev.documents, job.dev.targets, weights)
    held_out = prepared.plan.held_out * (1 + corpus.copies)
    n_runs = max(task.n_folds, 1)

    def report(n_finished: int, share: float) -> None:
        job.done((n_finished + share) / n_runs)

    scores = None
    for n_finished, fold in enumerate(reversed(range(n_runs))):
        is_left_out = (task.folds[0] == fold) & (task.n_folds > 0)
        train_rows = (~is_left_out).nonzero()[0]
        validation = dev
        if dev is None and is_left_out.any():
            validation = _take(examples, is_left_out.nonzero()[0])
        tuned = fine_tune(
            encoder,
            _take(examples, train_rows),
            task.vectors[train_rows],
            validation,
            _schedule(job, encoder, train_rows.size),
            threads,
            partial(report, n_finished),
        )
        tuned.layer[-1] -= bias_shift(task.targets, factors)
        vectors = embed_documents(tuned.encoder, corpus.documents, fields, threads)
        tuned_task = replace(task, vectors=vectors, held_out_vectors=vectors[held_out])
        members = train_semantic_members(
            tuned_task, tuned.encoder, job.config, None, layer=tuned.layer, only_fold=fold
        )
        scores = scores or members.scores
        in_fold = task.held_out_folds == fold
        for all_folds, this_fold in zip(scores, members.scores, strict=True):
            all_folds[:, in_fold] = this_fold[:, in_fold]
    assert scores is not None
    return replace(members, scores=scores), [Checkpoint(*entry) for entry in tuned.history]


def _to_examples(
    encoder: Encoder,
    fields: list[Field],
    output_classes: Array,
    factors: Float32s,
    documents: Documents,
    targets: Targets,
    weights: Float32s,
) -> Examples:
    """Tokenise the text fields, and weight each row by its class's factor."""
    by_field = []
    for field in fields:
        if field.kind == "text":
            texts = as_list(documents[field.column])
            pairs = zip(texts, encoder.windows(texts), strict=True)
            by_field.append([windows if text.strip() else [] for text, windows in pairs])
    if not targets.multi_label:
        # A dev row of a class that training lacks gets a weight of 0.
        weights = weights * np.append(factors, 0)[targets.codes.clip(max=factors.size)]
    truth = targets.indicators(output_classes).astype(np.float32)
    return Examples(list(zip(*by_field, strict=True)), truth, weights.astype(np.float32))


def _take(examples: Examples, rows: Array) -> Examples:
    documents = [examples.documents[row] for row in rows]
    return Examples(documents, examples.truth[rows], examples.weights[rows])


def _schedule(job: TrainingJob, encoder: Encoder, n_rows: int) -> Schedule:
    settings = job.config.preset.settings
    batch_size = settings["batch_size"]
    steps_per_epoch = math.ceil(n_rows / batch_size)
    default_epochs = min(max(math.ceil(_MIN_STEPS / steps_per_epoch), _MIN_EPOCHS), _MAX_EPOCHS)
    default_rate = _LEARNING_RATE_SCALE / encoder.width / encoder.depth**0.5
    return Schedule(
        settings["epochs"] or default_epochs,
        settings["learning_rate"] or default_rate,
        batch_size,
        job.config.seed,
        job.targets.is_multiclass,
    )
