"""Train the members of a blend that read sentence embeddings.

They are kernel ridge regression, similarity to the class names, and similarity to class prototypes.
A fourth is either ridge regression on the CLS vector, or the layer of a fine-tuned encoder.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import EncoderFiles
from tamis.learners import kernel_ridge
from tamis.learners.landmarks import group_centroids
from tamis.learners.prototypes import balanced_mean, learn_prototypes
from tamis.model.config import ModelConfig
from tamis.model.training.descriptions import describe_classes
from tamis.model.training.task import NO_FOLD, Task
from tamis.native.arrays import Array, Float32s, Int64s
from tamis.native.threads import map_in_order

# The members' weights when there are too few rows to fit the blend.
_DEFAULT_WEIGHTS = [2.0, 0.5, 1.0, 0.2]
# Makes a cosine about as large as the other members' scores.
_COSINE_SCALE = 5
_CLS_RIDGE = 1.0
# More rows than this are sampled, which bounds the model's size and the time of a prediction.
_MAX_ROWS = 44_000
_MAX_ROWS_PER_PART = 11_000


@dataclass(frozen=True)
class SemanticMembers:
    """The trained members. The first is the kernel."""

    encoder: EncoderFiles
    landmarks: Array
    coefficients: Float32s
    """(landmarks, outputs), for the kernel."""
    parameters: Float32s
    """(members, width + 1, outputs): each member's linear part, with its biases last."""
    scores: list[Float32s]
    """(outputs, held-out rows) for each member."""

    @property
    def default_weights(self) -> list[float]:
        """The members' weights when there are too few rows to fit the blend."""
        return _DEFAULT_WEIGHTS[: len(self.scores)]


def embed_class_names(
    files: EncoderFiles, classes: Array, descriptions: Mapping[Any, str] | None, threads: int | None
) -> Float32s:
    """Embed each class's name and description, as (classes, width).

    A name with no word in it, such as 0 or True, gets the mean of the others, or else zeros.
    """
    texts = describe_classes(classes, descriptions)
    vectors = open_encoder(files).embed(texts, threads)
    is_empty = np.array([not text for text in texts])
    vectors[is_empty] = 0 if is_empty.all() else vectors[~is_empty].mean(axis=0)
    return vectors


def repeat_for_fields(names: Float32s, width: int) -> Float32s:
    """Repeat the names' embeddings up to `width`, so that each text field is compared with them."""
    n_fields = width // names.shape[1]
    return np.tile(names, n_fields) / np.float32(n_fields**0.5)


def train_semantic_members(
    task: Task,
    encoder: EncoderFiles,
    config: ModelConfig,
    unlabelled: Float32s | None,
    *,
    cls_vectors: bool = False,
    layer: Float32s | None = None,
    only_fold: int | None = None,
) -> SemanticMembers:
    """Train the members on all rows, and score each fold with members that did not see it.

    A fine-tuned encoder brings its classification `layer`. It has seen all folds but `only_fold`,
    so only that one is scored.
    """
    assert task.vectors is not None and task.held_out_vectors is not None
    held_out = task.held_out_vectors
    sample = np.sort(np.random.default_rng(config.seed).permutation(len(task.vectors))[:_MAX_ROWS])
    vectors, *cls_parts = np.hsplit(task.vectors[sample], 2 if cls_vectors else 1)
    width = vectors.shape[1]
    targets = task.targets.take(sample)
    signs = targets.signs(targets.output_classes)
    weights = task.weights[sample]
    sources = task.sources[sample]
    strata = targets.strata()
    memberships = targets.indicators(np.arange(targets.classes.size)) * weights[:, None]
    names = embed_class_names(encoder, targets.classes, config.options.descriptions, config.threads)
    names = repeat_for_fields(names, width)
    others = vectors[:0] if unlabelled is None or targets.multi_label else unlabelled[:, :width]

    def fit(fold: int) -> SemanticMembers:
        rows = task.is_outside(fold)[sample]
        landmarks, coefficients, directions = _fit_kernel(
            vectors[rows], signs[rows], weights[rows], sources[rows], strata[rows], config.seed
        )
        centre = vectors.mean(axis=0)
        if rows.any() and not targets.multi_label:
            centre = balanced_mean(vectors[rows], memberships[rows])
        # Some names are close to every text, so only the similarity above the mean counts.
        by_name = np.vstack([names.T, -centre @ names.T])
        prototypes = learn_prototypes(vectors[rows], memberships[rows], names, others, centre)
        cosines = _COSINE_SCALE * np.stack([by_name, prototypes])
        parameters = [np.pad(directions, ((0, 1), (0, 0)))]
        parameters += list(np.diff(cosines) if targets.is_binary else cosines)
        if layer is not None:
            parameters.append(layer)
        if cls_vectors:
            # The CLS vector follows the pooled one, so each member has zeros for the other half.
            parameters = [np.insert(table, [width] * width, 0, axis=0) for table in parameters]
            on_cls = _fit_ridge(cls_parts[0][rows], signs[rows], weights[rows])
            parameters.append(np.pad(on_cls, ((width, 0), (0, 0))))
        unseen = held_out[task.held_out_folds == fold]
        scores = [unseen @ table[:-1] + table[-1] for table in parameters]
        scores[0] += kernel_ridge.scores(unseen[:, :width], landmarks, coefficients)
        stored = landmarks.astype(np.float16)
        return SemanticMembers(encoder, stored, coefficients, np.stack(parameters), scores)

    folds = [fold for fold in range(task.n_folds) if only_fold in (None, fold)]
    final, *by_fold = map_in_order(fit, [NO_FOLD, *folds], config.threads)
    scores = np.zeros((len(final.parameters), signs.shape[1], len(held_out)), np.float32)
    for fold, members in zip(folds, by_fold, strict=True):
        scores[:, :, task.held_out_folds == fold] = np.swapaxes(members.scores, 1, 2)
    return replace(final, scores=list(scores))


def _fit_kernel(
    vectors: Float32s,
    signs: Float32s,
    weights: Float32s,
    sources: Int64s,
    strata: Int64s,
    seed: int,
) -> tuple[Float32s, Float32s, Float32s]:
    """Return the landmarks, coefficients and linear directions of kernel ridge regression.

    Many rows are solved in random parts, so that the time grows linearly with them.
    """
    centred = signs - weights @ signs / (weights.sum() or 1)
    n_parts = max(math.ceil(len(vectors) / _MAX_ROWS_PER_PART), 1)
    parts = np.random.default_rng(seed).permutation(sources.max(initial=0) + 1)[sources] % n_parts
    solutions = []
    for part in range(n_parts):
        rows = parts == part
        centroids = group_centroids(vectors[rows], sources[rows], strata[rows], seed)
        # Landmarks are stored in float16, so the solution must be for the rounded values.
        centroids = centroids.astype(np.float16).astype(np.float32)
        solution = kernel_ridge.solve(
            vectors[rows], centred[rows], weights[rows], centroids, n_parts
        )
        solutions.append((centroids, *solution))
    landmarks, coefficients, directions = zip(*solutions, strict=True)
    return np.concatenate(landmarks), np.concatenate(coefficients), np.sum(directions, axis=0)


def _fit_ridge(vectors: Float32s, signs: Float32s, weights: Float32s) -> Float32s:
    """Return (width + 1, outputs), the biases last. The penalty scales with the variance."""
    shares = weights / (weights.sum() or 1)
    centre = shares @ vectors
    mean_signs = shares @ signs
    weighted = (vectors - centre).T * weights
    scatter = weighted @ (vectors - centre)
    penalty = _CLS_RIDGE * scatter.trace() / max(len(vectors), 1) + 1e-6
    table = np.linalg.solve(
        scatter + penalty * np.eye(centre.size), weighted @ (signs - mean_signs)
    )
    return np.vstack([table, -centre @ table]).astype(np.float32)
