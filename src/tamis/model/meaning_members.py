"""Train the members of a blend that read sentence vectors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import Files
from tamis.learners import kernel_ridge
from tamis.learners.prototypes import learn_prototypes
from tamis.model.decision import class_number
from tamis.model.tasks import Run, Task
from tamis.native.arrays import Array, Float32s
from tamis.native.threads import in_order

# With too few rows to fit the blend: the kernel, the names, the prototypes, and the openings
# or a tuned layer.
_SHARES = [2.0, 0.5, 1.0, 0.2]
LIKENESS_SCALE = 5
"""Makes a cosine about as large as the other members' scores."""
_OPENING_RIDGE = 1.0
# More rows than this are sampled, which bounds the model's size and the time of a prediction.
_MOST_KNOWN_ROWS = 44_000


@dataclass(frozen=True)
class MeaningMembers:
    encoder: Files
    known: Array
    coefficients: Float32s
    tables: Float32s
    """(members, width + 1, outputs), the biases last: the names, the prototypes and any other."""
    scores: list[Float32s]
    """(outputs, held-out rows), for the kernel and for each of those."""

    @property
    def shares(self) -> list[float]:
        return _SHARES[: len(self.scores)]


def name_vectors(
    files: Files, classes: Array, descriptions: Mapping[Any, str] | None, threads: int | None
) -> Float32s:
    """(classes, width). A name with no word in it, such as 0 or True, says nothing: zeros."""
    texts = [_spelt_out(name) if isinstance(name, str) else "" for name in classes.tolist()]
    for label, description in (descriptions or {}).items():
        number = class_number(classes, label)
        texts[number] = f"{texts[number]}: {description}" if texts[number] else str(description)
    vectors = open_encoder(files).embed(texts, threads)
    silent = np.array([not text for text in texts])
    vectors[silent] = 0 if silent.all() else vectors[~silent].mean(axis=0)
    return vectors


def for_fields(names: Float32s, width: int) -> Float32s:
    """Each text field is likened to the names alike."""
    fields = width // names.shape[1]
    return np.tile(names, fields) / np.float32(fields**0.5)


def train_meaning(
    task: Task,
    encoder: Files,
    run: Run,
    unlabelled: Float32s | None,
    *,
    openings: bool = False,
    layer: Float32s | None = None,
    only: int | None = None,
) -> MeaningMembers:
    """An encoder that was tuned comes with its `layer`, and can score `only` the fold it lacked."""
    seed = run.seed
    names = name_vectors(encoder, task.targets.classes, run.descriptions, run.threads)
    assert task.vectors is not None and task.held_out_vectors is not None
    held_out, outputs = task.held_out_vectors, task.targets.scored
    sample = np.random.default_rng(seed).permutation(len(task.vectors))[:_MOST_KNOWN_ROWS]
    whole, *firsts = np.hsplit(task.vectors[sample], 1 + openings)
    known, targets, width = whole.astype(np.float16), task.targets.take(sample), whole.shape[1]
    vectors, signs, weights = known.astype(np.float32), targets.signs(outputs), task.weights[sample]
    members = targets.has(np.arange(targets.classes.size)) * weights[:, None]
    names = for_fields(names, vectors.shape[1])
    others = vectors[:0] if unlabelled is None or targets.multi_label else unlabelled[:, :width]

    def fit(without: int) -> tuple[Float32s, Float32s, Float32s]:
        """Coefficients, and the tables of the linear members with their biases last."""
        rows = task.outside(without)[sample]
        coefficients = np.zeros_like(signs)
        if rows.any():
            centred = signs[rows]
            centred -= np.average(centred, axis=0, weights=weights[rows])
            coefficients[rows] = kernel_ridge.solve(vectors[rows], centred, weights[rows], seed)
        # Some names are near every text. Only the likeness beyond the usual counts.
        tables = np.stack(
            [
                np.vstack([names.T, -vectors.mean(axis=0) @ names.T]),
                np.vstack(learn_prototypes(vectors[rows], members[rows], names, others)),
            ]
        )
        tables = LIKENESS_SCALE * (np.diff(tables) if targets.two_way else tables)
        tables = tables if layer is None else np.concatenate([tables, [layer]])
        for first in firsts:
            last = _ridge(first[rows], signs[rows], weights[rows])
            tables = np.concatenate(
                [
                    np.insert(tables, [width] * width, 0, axis=1),
                    [np.pad(last, ((width, 0), (0, 0)))],
                ]
            )
        unseen = held_out[task.held_out_folds == without]
        near = kernel_ridge.scores(unseen[:, :width], vectors, coefficients)
        return (
            coefficients,
            tables,
            np.concatenate([[near], unseen @ tables[:, :-1] + tables[:, -1:]]),
        )

    folds = [fold for fold in range(task.count) if only in (None, fold)]
    (coefficients, tables, _), *by_fold = in_order(fit, [-1, *folds], run.threads)
    scores = np.zeros((1 + len(tables), outputs.size, len(held_out)), np.float32)
    for fold, (*_, found) in zip(folds, by_fold, strict=True):
        scores[:, :, task.held_out_folds == fold] = found.swapaxes(1, 2)
    return MeaningMembers(encoder, known, coefficients, tables, list(scores))


def _ridge(vectors: Float32s, signs: Float32s, weights: Float32s) -> Float32s:
    """(width + 1, outputs), the biases last. The penalty follows the spread of the vectors."""
    shares = weights / (weights.sum() or 1)
    centre, usual = shares @ vectors, shares @ signs
    weighted = (vectors - centre).T * weights
    products = weighted @ (vectors - centre)
    penalty = _OPENING_RIDGE * products.trace() / max(len(vectors), 1) + 1e-6
    table = np.linalg.solve(products + penalty * np.eye(centre.size), weighted @ (signs - usual))
    return np.vstack([table, -centre @ table]).astype(np.float32)


def _spelt_out(name: str) -> str:
    """`card_arrival` and `CardArrival` become `card arrival`."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()
    return words if re.search(r"[^\W\d]{2}", words) else ""
