"""Label propagation on the graph of rows and their terms.

A term takes the mean class probabilities of the rows that have it, and a row then takes those of
its terms. That is a nearest-centroid classifier (Rocchio 1971), whose leave-one-out scores have a
closed form.
"""

import numpy as np

from tamis.native.arrays import Float32s, Float64s
from tamis.native.sparse import CSRMatrix

# Added to each term's mass, as a share of a mean row's mass: about a third of one occurrence.
_SMOOTHING = 0.01


class TermGraph:
    """The bipartite graph of some unlabelled rows and their terms."""

    def __init__(self, rows: CSRMatrix, width: int) -> None:
        squares = rows._replace(values=rows.values**2)
        masses = np.bincount(squares.columns, squares.values, width)
        smoothing = _SMOOTHING * masses.sum() / rows.height + 1e-12
        self._scales = (1 / (masses + smoothing)).astype(np.float32)[:, None]
        self._rows = rows
        self._columns = rows.transpose(width)
        self._leverages = squares.matmul(self._scales)

    def propagate(self, probabilities: Float64s) -> tuple[Float32s, Float32s, Float32s]:
        """Propagate `probabilities`, (rows, outputs), once.

        Returns the terms' weights, the scores that each row gets from the other rows, and what
        each row's own probabilities add to its score.
        """
        std = np.sqrt(probabilities.var(axis=0) + 1e-4)
        standardised = ((probabilities - probabilities.mean(axis=0)) / std).astype(np.float32)
        weights = self._columns.matmul(standardised)
        weights *= self._scales
        own = self._leverages * standardised
        return weights, self._rows.matmul(weights) - own, own
