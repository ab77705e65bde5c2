"""Train the members of a blend that read sentence vectors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import EncoderFiles
from tamis.learners import kernel_ridge
from tamis.learners.landmarks import centroids
from tamis.learners.prototypes import balanced_mean, learn_prototypes
from tamis.model.decision import find_class
from tamis.model.training.task import Run, Task
from tamis.native.arrays import Array, Float32s, Int64s
from tamis.native.threads import map_in_order

# With too few rows to fit the blend: the kernel, the names, the prototypes, and the openings
# or a tuned layer.
_SHARES = [2.0, 0.5, 1.0, 0.2]
LIKENESS_SCALE = 5
"""Makes a cosine about as large as the other members' scores."""
_OPENING_RIDGE = 1.0
# More rows than this are sampled, which bounds the model's size and the time of a prediction.
_MOST_ROWS, _MOST_ROWS_A_PART = 44_000, 11_000


@dataclass(frozen=True)
class SemanticMembers:
    encoder: EncoderFiles
    landmarks: Array
    coefficients: Float32s
    tables: Float32s
    """(members, width + 1, outputs), the biases last: the linear part of the kernel, the names,
    the prototypes and any other."""
    scores: list[Float32s]
    """(outputs, held-out rows), for each of those."""

    @property
    def shares(self) -> list[float]:
        return _SHARES[: len(self.scores)]


def embed_class_names(
    files: EncoderFiles, classes: Array, descriptions: Mapping[Any, str] | None, threads: int | None
) -> Float32s:
    """(classes, width). A name with no word in it, such as 0 or True, says nothing: zeros."""
    texts = [_spelt_out(name) if isinstance(name, str) else "" for name in classes.tolist()]
    for label, description in (descriptions or {}).items():
        number = find_class(classes, label)
        texts[number] = f"{texts[number]}: {description}" if texts[number] else str(description)
    vectors = open_encoder(files).embed(texts, threads)
    silent = np.array([not text for text in texts])
    vectors[silent] = 0 if silent.all() else vectors[~silent].mean(axis=0)
    return vectors


def for_fields(names: Float32s, width: int) -> Float32s:
    """Each text field is likened to the names alike."""
    fields = width // names.shape[1]
    return np.tile(names, fields) / np.float32(fields**0.5)


def train_semantic_members(
    task: Task,
    encoder: EncoderFiles,
    run: Run,
    unlabelled: Float32s | None,
    *,
    cls_vectors: bool = False,
    layer: Float32s | None = None,
    only: int | None = None,
) -> SemanticMembers:
    """An encoder that was tuned comes with its `layer`, and can score `only` the fold it lacked."""
    names = embed_class_names(encoder, task.targets.classes, run.descriptions, run.threads)
    assert task.vectors is not None and task.held_out_vectors is not None
    held_out, outputs = task.held_out_vectors, task.targets.output_classes
    sample = np.sort(np.random.default_rng(run.seed).permutation(len(task.vectors))[:_MOST_ROWS])
    vectors, *firsts = np.hsplit(task.vectors[sample], 1 + cls_vectors)
    targets, width = task.targets.take(sample), vectors.shape[1]
    signs, weights = targets.signs(outputs), task.weights[sample]
    strata, sources = targets.strata(), task.sources[sample]
    members = targets.indicators(np.arange(targets.classes.size)) * weights[:, None]
    names = for_fields(names, width)
    others = vectors[:0] if unlabelled is None or targets.multi_label else unlabelled[:, :width]

    def fit(without: int) -> SemanticMembers:
        rows = task.outside(without)[sample]
        landmarks, coefficients, directions = _kernel_head(
            vectors[rows], signs[rows], weights[rows], sources[rows], strata[rows], run.seed
        )
        centre = vectors.mean(axis=0)
        if rows.any() and not targets.multi_label:
            centre = balanced_mean(vectors[rows], members[rows])
        # Some names are near every text. Only the likeness beyond the usual counts.
        by_name = np.vstack([names.T, -centre @ names.T])
        prototypes = learn_prototypes(vectors[rows], members[rows], names, others, centre)
        likeness = LIKENESS_SCALE * np.stack([by_name, prototypes])
        tables = [np.pad(directions, ((0, 1), (0, 0)))]
        tables += list(np.diff(likeness) if targets.is_binary else likeness)
        tables += [] if layer is None else [layer]
        for first in firsts:
            last = _ridge(first[rows], signs[rows], weights[rows])
            tables = [np.insert(table, [width] * width, 0, axis=0) for table in tables]
            tables.append(np.pad(last, ((width, 0), (0, 0))))
        unseen = held_out[task.held_out_folds == without]
        scores = [unseen @ table[:-1] + table[-1] for table in tables]
        scores[0] += kernel_ridge.scores(unseen[:, :width], landmarks, coefficients)
        stored = landmarks.astype(np.float16)
        return SemanticMembers(encoder, stored, coefficients, np.stack(tables), scores)

    folds = [fold for fold in range(task.count) if only in (None, fold)]
    whole, *by_fold = map_in_order(fit, [-1, *folds], run.threads)
    scores = np.zeros((len(whole.tables), outputs.size, len(held_out)), np.float32)
    for fold, found in zip(folds, by_fold, strict=True):
        scores[:, :, task.held_out_folds == fold] = np.swapaxes(found.scores, 1, 2)
    return replace(whole, scores=list(scores))


def _kernel_head(
    vectors: Float32s,
    signs: Float32s,
    weights: Float32s,
    sources: Int64s,
    strata: Int64s,
    seed: int,
) -> tuple[Float32s, Float32s, Float32s]:
    """Landmarks, their coefficients, and directions. Many rows are solved in random parts, so that
    time grows in line with them."""
    centred = signs - weights @ signs / (weights.sum() or 1)
    count = max(-(-len(vectors) // _MOST_ROWS_A_PART), 1)
    parts = np.random.default_rng(seed).permutation(sources.max(initial=0) + 1)[sources] % count
    solved = []
    for part in range(count):
        rows = parts == part
        found = centroids(vectors[rows], sources[rows], strata[rows], seed)
        # They are stored in float16, so the solution is for those very numbers.
        found = found.astype(np.float16).astype(np.float32)
        solution = kernel_ridge.solve(vectors[rows], centred[rows], weights[rows], found, count)
        solved.append((found, *solution))
    landmarks, coefficients, directions = zip(*solved, strict=True)
    return np.concatenate(landmarks), np.concatenate(coefficients), np.sum(directions, axis=0)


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
    """`card_arrival` becomes `card arrival`, and `CardArrival` becomes `Card Arrival`."""
    words = re.sub(r"[\s_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip()
    return words if re.search(r"[^\W\d]{2}", words) else ""
