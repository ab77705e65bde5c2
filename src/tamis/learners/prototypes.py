"""A direction for each class, from its name, its rows, and the unlabelled rows that are near."""

import numpy as np

from tamis.learners.label_shift import offsets_for_counts
from tamis.native.arrays import Float32s, normalise_rows, softmax

# How many labelled rows a name is worth, and the mean of a class's unlabelled rows.
_NAME_ROWS, _UNLABELLED_ROWS = 3, 32
_SHARPNESS = 35
# A shorter direction is rounding error, and is not stretched to unit length.
_SHORT = 1e-4


def balanced_mean(vectors: Float32s, members: Float32s) -> Float32s:
    """The mean of the classes' means, which a large class does not pull its way.

    `members` is (rows, classes), with each row's weight under its class.
    """
    weights = members @ (1 / (members.sum(axis=0) + 1))
    return np.asarray(weights @ vectors / (weights.sum() or 1), np.float32)


def learn_prototypes(
    vectors: Float32s, members: Float32s, names: Float32s, unlabelled: Float32s, centre: Float32s
) -> Float32s:
    """Directions (width, classes), and a last row of biases, which give `centre` a score of 0.

    One round of soft k-means brings in the unlabelled rows; more drift towards topics that are not
    the classes. It leaves each class as many of them as it had before.
    """
    named = normalise_rows(names - names.mean(axis=0), _SHORT)
    sums = members.T @ (vectors - centre) + _NAME_ROWS * named
    directions, offsets = normalise_rows(sums, _SHORT).T, np.zeros(len(names))
    if len(unlabelled):
        others = unlabelled - centre
        before = others @ directions
        shares = softmax(_SHARPNESS * before)
        means = shares.T @ others / (shares.sum(axis=0)[:, None] + 1)
        directions = normalise_rows(
            sums + _UNLABELLED_ROWS * (means - means.mean(axis=0)), _SHORT
        ).T
        offsets = offsets_for_counts(others @ directions, before)
    return np.vstack([directions, offsets - centre @ directions]).astype(np.float32)
