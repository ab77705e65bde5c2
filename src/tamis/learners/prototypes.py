"""Class prototypes: a direction for each class, from its name, its rows and unlabelled rows."""

import numpy as np

from tamis.learners.label_shift import offsets_for_counts
from tamis.native.arrays import Float32s, normalise_rows, softmax

# How many labelled rows a class's name is worth, and how many the mean of its unlabelled rows is.
_NAME_ROWS = 3
_UNLABELLED_ROWS = 32
# The inverse temperature with which unlabelled rows are assigned to classes.
_SHARPNESS = 35
# A shorter direction is rounding error, and is not stretched to unit length.
_MIN_LENGTH = 1e-4


def balanced_mean(vectors: Float32s, memberships: Float32s) -> Float32s:
    """Return the mean of the classes' means, in which a large class counts no more than others.

    `memberships` is (rows, classes), with each row's weight under its class.
    """
    weights = memberships @ (1 / (memberships.sum(axis=0) + 1))
    return np.asarray(weights @ vectors / (weights.sum() or 1), np.float32)


def learn_prototypes(
    vectors: Float32s,
    memberships: Float32s,
    names: Float32s,
    unlabelled: Float32s,
    centre: Float32s,
) -> Float32s:
    """Return directions (width, classes), then a row of biases under which `centre` scores 0.

    One round of soft k-means brings in the unlabelled rows. More rounds would drift towards topics
    that are not the classes. The biases keep as many of those rows in each class as it had before.
    """
    name_directions = normalise_rows(names - names.mean(axis=0), _MIN_LENGTH)
    sums = memberships.T @ (vectors - centre) + _NAME_ROWS * name_directions
    directions = normalise_rows(sums, _MIN_LENGTH).T
    offsets = np.zeros(len(names))
    if len(unlabelled):
        centred = unlabelled - centre
        before = centred @ directions
        assignments = softmax(_SHARPNESS * before)
        means = assignments.T @ centred / (assignments.sum(axis=0)[:, None] + 1)
        directions = normalise_rows(
            sums + _UNLABELLED_ROWS * (means - means.mean(axis=0)), _MIN_LENGTH
        ).T
        offsets = offsets_for_counts(centred @ directions, before)
    return np.vstack([directions, offsets - centre @ directions]).astype(np.float32)
