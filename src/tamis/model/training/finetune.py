"""Train the members of a blend that read an encoder fine-tuned on the training rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from tamis.encoders.encoder import open_encoder
from tamis.features.counts import Corpus
from tamis.features.documents import Documents
from tamis.features.settings import Field
from tamis.learners.optimisers import Checkpoint
from tamis.model.presets import Preset
from tamis.model.semantic import embed_documents
from tamis.model.targets import Targets, as_list
from tamis.model.training.gradient_descent import bias_shift, row_factors
from tamis.model.training.semantic_members import SemanticMembers, train_semantic_members
from tamis.model.training.task import Run, Task
from tamis.native.arrays import Array, Float32s

_FEWEST_STEPS, _USUAL_EPOCHS, _MOST_EPOCHS = 120, 2, 12
# The learning rate is this over the encoder's width and the root of its depth: 0.0001 for MiniLM,
# and the usual 0.00003 or so for BERT.
_RATE = 0.094


def train_tuned(
    corpus: Corpus, fields: list[Field], task: Task, held_out: Array, recipe: Preset, run: Run
) -> tuple[SemanticMembers, list[Checkpoint]]:
    """A network is tuned without each fold, and stops early on it. That of the first fold is kept.

    Its vectors then go to the heads of `semantic`, which its classification layer joins.
    """
    from tamis.encoders.finetune import Examples, Schedule, fine_tune

    assert corpus.encoder and corpus.documents and task.vectors is not None
    encoder, targets = open_encoder(corpus.encoder), task.targets
    factors = row_factors(targets, task.weights, run.class_weights)

    def examples(documents: Documents, labels: Targets, weights: Float32s) -> Examples:
        columns = [as_list(documents[field.column]) for field in fields if field.kind == "text"]
        windows = [
            [
                some if text.strip() else []
                for text, some in zip(texts, encoder.windows(texts), strict=True)
            ]
            for texts in columns
        ]
        if not labels.multi_label:
            weights = weights * np.append(factors, 0)[labels.codes.clip(max=factors.size)]
        truth = labels.indicators(targets.output_classes).astype(np.float32)
        return Examples(list(zip(*windows, strict=True)), truth, weights.astype(np.float32))

    def part(rows: Array) -> Examples:
        return Examples([whole.documents[r] for r in rows], whole.truth[rows], whole.weights[rows])

    whole, dev = examples(corpus.documents, targets, task.weights), None
    if run.dev is not None and run.dev.stops:
        dev = examples(run.dev.documents, run.dev.targets, np.ones(len(run.dev.targets.codes), "f"))
    runs = max(task.count, 1)

    def done(before: int, share: float) -> None:
        run.done((before + share) / runs)

    for fold in reversed(range(runs)):
        left_out = (task.folds[0] == fold) & bool(task.count)
        seen, unseen = (~left_out).nonzero()[0], left_out.nonzero()[0]
        size = recipe.settings["batch_size"]
        epochs = recipe.settings["epochs"] or _usual_epochs(-(-seen.size // size))
        rate = recipe.settings["learning_rate"] or _RATE / encoder.width / encoder.depth**0.5
        schedule = Schedule(epochs, rate, size, run.seed, targets.is_multiclass)
        watched = dev or (part(unseen) if unseen.size else None)
        told = partial(done, runs - 1 - fold)
        tuned = fine_tune(
            encoder, part(seen), task.vectors[seen], watched, schedule, run.threads, told
        )
        # Probabilities stay true to the data. The decision brings class weights back in.
        tuned.layer[-1] -= bias_shift(targets, factors)
        vectors = embed_documents(tuned.encoder, corpus.documents, fields, run.threads)
        found = train_semantic_members(
            replace(task, vectors=vectors, held_out_vectors=vectors[held_out]),
            tuned.encoder,
            run,
            None,
            layer=tuned.layer,
            only=fold,
        )
        if fold == runs - 1:
            scores = found.scores
        for all_folds, this in zip(scores, found.scores, strict=True):
            all_folds[:, task.held_out_folds == fold] = this[:, task.held_out_folds == fold]
    return replace(found, scores=scores), [Checkpoint(*check) for check in tuned.history]


def _usual_epochs(steps_an_epoch: int) -> int:
    return int(np.clip(-(-_FEWEST_STEPS // steps_an_epoch), _USUAL_EPOCHS, _MOST_EPOCHS))
