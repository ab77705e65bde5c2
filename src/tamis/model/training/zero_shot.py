"""Zero-shot scores: the cosine with each class's name, sharpened on unlabelled rows.

Unlabelled rows show which directions matter, and so order the rows better than the cosine does.
They cannot show how common a class is: a name that is near many rows may be a frequent class or a
vague name. Each class therefore keeps about as many rows as the plain cosine gives it.
"""

import numpy as np

from tamis.errors import TamisError
from tamis.features.counts import Corpus
from tamis.features.vocabulary import MAX_WEIGHTS
from tamis.learners.label_propagation import Graph
from tamis.learners.label_shift import offsets_for_counts
from tamis.model.calibration import modest_scale
from tamis.model.semantic import SemanticModel
from tamis.model.training.memorisation import rare_term_correction
from tamis.model.training.semantic_members import for_fields
from tamis.model.training.views import Views
from tamis.native.arrays import Array, Float32s, softmax

# The ridge penalty, as a share of the vectors' total variance.
_RIDGE = 0.02
# The weight of a round of self-training, beside 1 for the smoothed cosine, and that of the words.
_SELF_TRAINING, _WORDS = 0.5, 0.3
_LEAST_SPREAD = 0.02
# Noise in the cosines gives a rare class rows that are not its own, so they are drawn in a little.
_NOISE_KEPT = 0.94
# With this many rows, the rows and the plain cosine count alike.
_HALF_TRUSTED = 100


def fit_zero_shot(corpus: Corpus, names: Float32s) -> SemanticModel:
    """A model of the classes whose names have these vectors. `corpus` is used up."""
    assert corpus.encoder is not None and corpus.vectors is not None
    vectors = np.hsplit(corpus.vectors, 1 + corpus.cls_vectors)[0]
    cosines, directions = _name_directions(vectors, for_fields(names, vectors.shape[1]))
    scores = vectors @ directions
    guesses = softmax(2 * (scores + offsets_for_counts(scores, cosines)))

    views = Views(corpus, MAX_WEIGHTS // len(names), joined=True)
    if "terms" not in views.matrices:
        raise TamisError(
            "No text has a term. Check the text column, and any --stop-words or --min-rows."
        )
    rows, width = views.matrices["terms"]
    weights, _, own = Graph(rows, width).propagate(guesses)
    weights -= rare_term_correction(rows, np.bincount(rows.columns, minlength=width), own)
    from_words = rows.matmul(weights)
    share = _WORDS * _trust_in(len(vectors)) / max(from_words.std(), 1)
    scores += share * from_words
    usual = cosines.mean(axis=0)
    biases = offsets_for_counts(scores, usual + _NOISE_KEPT * (cosines - usual))

    scale = modest_scale(scores + biases, softmax)

    def outputs(table: Array) -> Float32s:
        return np.asarray(scale * (np.diff(table) if len(names) == 2 else table), np.float32)

    fields = views.fold(views.parted(outputs(share * weights)))
    no_kernel = np.empty((0, vectors.shape[1]), np.float16), outputs(scores[:0])
    # A row with no text gets equal probabilities.
    words = corpus.settings, fields, outputs(biases), outputs(0 * biases)
    return SemanticModel(*words, corpus.encoder, *no_kernel, outputs(directions))


def _name_directions(vectors: Float32s, names: Float32s) -> tuple[Array, Array]:
    """The rows' cosines, and directions (width, classes) that order them better. Both give scores
    with a standard deviation of about 1."""
    centre = vectors.mean(axis=0, dtype=np.float64)
    centred, count = vectors - centre, len(vectors)
    covariance = centred.T @ centred / count
    penalised = covariance + (_RIDGE * covariance.trace() + 1e-9) * np.eye(centre.size)

    def standardised(directions: Array) -> Array:
        directions = directions - directions.mean(axis=1, keepdims=True)
        # Rows that are few or all alike would give a spread of nothing.
        least = _LEAST_SPREAD * np.linalg.norm(directions, axis=0).mean() + 1e-12
        return np.asarray(directions / max((centred @ directions).std(), least))

    def regressed(targets: Array) -> Array:
        return standardised(np.linalg.solve(penalised, centred.T @ targets / count))

    plain = standardised(names.T)
    cosines = vectors @ plain
    smoothed = regressed(cosines)
    guesses = centred @ smoothed
    guesses += offsets_for_counts(guesses, cosines)
    learnt = standardised(smoothed + _SELF_TRAINING * regressed(softmax(2 * guesses)))
    return cosines, plain + _trust_in(count) * (learnt - plain)


def _trust_in(rows: int) -> float:
    """From 0 to 1: how far to follow what this many unlabelled rows show."""
    return rows / (rows + _HALF_TRUSTED)
