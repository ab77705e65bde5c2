"""A direction for each class, from its name, its rows, and the unlabelled rows that are near."""

import numpy as np

from tamis.native.arrays import Float32s, unit_rows

# How many labelled rows a name is worth, and the mean of a class's unlabelled rows.
_NAME_ROWS, _UNLABELLED_ROWS = 3, 32
_SHARPNESS = 35
# A shorter direction is rounding error, and is not stretched to unit length.
_SHORT = 1e-4


def learn_prototypes(
    vectors: Float32s, members: Float32s, names: Float32s, unlabelled: Float32s
) -> tuple[Float32s, Float32s]:
    """Directions (width, classes), and biases that give the mean row a score of 0.

    `members` is (rows, classes), with each row's weight under its class. One round of soft k-means
    brings in the unlabelled rows; more drift towards topics that are not the classes.
    """
    centre = (vectors.sum(axis=0) + unlabelled.sum(axis=0)) / max(len(vectors) + len(unlabelled), 1)
    named = unit_rows(names - names.mean(axis=0), _SHORT)
    sums = members.T @ (vectors - centre) + _NAME_ROWS * named
    others = unlabelled - centre
    shares = np.exp(_SHARPNESS * (others @ unit_rows(sums, _SHORT).T))
    shares /= shares.sum(axis=1, keepdims=True)
    sums += _UNLABELLED_ROWS * (shares.T @ others) / (shares.sum(axis=0)[:, None] + 1)
    directions = unit_rows(sums, _SHORT).T
    return directions, -centre @ directions
