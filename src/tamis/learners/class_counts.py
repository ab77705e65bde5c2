"""Let unlabelled rows reorder the rows without deciding how common each class is.

Unlabelled rows show which rows are alike. They cannot show whether a class is rare, so a method
that centres or clusters them drifts towards classes of equal size.
"""

import numpy as np

from tamis.native.arrays import Array, softmax

# The softmax that counts a class's rows cools down through these, in standard deviations.
_TEMPERATURES, _STEPS = (0.3, 0.1, 0.03), 25


def offsets_for_counts(scores: Array, reference: Array) -> Array:
    """What to add to each class's `scores` so that it wins as many rows as under `reference`.

    Both are (rows, classes), on about the same scale. The method is Sinkhorn's.
    """
    offsets = (reference - scores).mean(axis=0, dtype=np.float64)
    spread = (reference - reference.mean(axis=1, keepdims=True)).std(axis=0).mean() + 1e-3
    for temperature in spread * np.array(_TEMPERATURES):
        wanted = softmax(reference / temperature).sum(axis=0) + 0.01
        for _ in range(_STEPS):
            found = softmax((scores + offsets) / temperature).sum(axis=0) + 0.01
            offsets += temperature * np.log(wanted / found).clip(-3, 3)
    return np.asarray(offsets)
