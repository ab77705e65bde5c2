"""k-means on vectors that have been drawn towards their neighbours, and the choice of k."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits

from tamis.discovery.neighbours import nearest
from tamis.native.arrays import Float32s, Int32s, Int64s, unit_rows
from tamis.native.threads import in_order

_NEIGHBOURS, _ROWS_A_NEIGHBOUR, _STEPS = 15, 20, 8
# This much of a row's own vector is kept, so that a tight group can still be split.
_OWN = 0.05
_TRIED = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 26, 34, 45, 60, 80, 110, 150)
_ROWS_TRIED, _ROWS_IN_SILHOUETTE, _STARTS = 5_000, 1_500, 4
# Of the numbers whose silhouette is this near to the best, the one nearest the elbow is taken.
_NEAR_BEST = 0.9


@dataclass(frozen=True)
class Trial:
    clusters: int
    silhouette: float
    inertia: float
    """The mean squared distance of a row from its centre."""


@dataclass(frozen=True)
class Clustering:
    smooth: Float32s
    """Each row, drawn towards its neighbours."""
    neighbours: Int32s
    centres: Float32s
    labels: Int64s
    trials: list[Trial]

    def nearest_centre(self, vectors: Float32s) -> Int64s:
        return np.asarray(
            (vectors @ self.centres.T - (self.centres**2).sum(axis=1) / 2).argmax(axis=1)
        )


def cluster(vectors: Float32s, wanted: int | None, seed: int, threads: int | None) -> Clustering:
    """k-means wants round clusters, and topics are long, bent clouds. Averaging over the graph of
    nearest neighbours rounds them, as in Zhang et al. 2019, "Attributed graph clustering via
    adaptive graph convolution". The rows must be in random order."""
    rows = len(vectors)
    neighbours, _ = nearest(
        vectors, vectors, min(_NEIGHBOURS, 1 + rows // _ROWS_A_NEIGHBOUR), threads
    )
    offsets = np.arange(rows + 1) * neighbours.shape[1]
    graph = csr_array(
        (np.ones(neighbours.size, np.float32), neighbours.ravel(), offsets), (rows, rows)
    )
    graph, smooth = graph + graph.T, vectors
    for _ in range(_STEPS):
        smooth = unit_rows(graph @ smooth)
    smooth = unit_rows(smooth + _OWN * vectors)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        trials = _tried(smooth[:_ROWS_TRIED], wanted, seed, threads)
        count = min(wanted or choose(trials), rows)
        starts = in_order(
            lambda start: _fitted(smooth, count, seed + start), range(_STARTS), threads
        )
        best = min(starts, key=lambda model: model.inertia_)
    used, labels = np.unique(best.labels_, return_inverse=True)
    return Clustering(smooth, neighbours, best.cluster_centers_[used], labels, trials)


def choose(trials: list[Trial]) -> int:
    if not trials:
        return 1
    best, knee = max(one.silhouette for one in trials), elbow(trials)
    near = [one.clusters for one in trials if one.silhouette >= min(_NEAR_BEST * best, best)]
    return min(near, key=lambda count: abs(math.log(count / knee)))


def elbow(trials: list[Trial]) -> int:
    """Where inertia lies furthest under the line from its first point to its last."""
    counts, inertias = np.array([(one.clusters, one.inertia) for one in trials]).T
    return int(counts[(np.interp(counts, counts[[0, -1]], inertias[[0, -1]]) - inertias).argmax()])


def _tried(vectors: Float32s, wanted: int | None, seed: int, threads: int | None) -> list[Trial]:
    rows = len(vectors)
    most = min(2 * math.sqrt(rows), max(rows / 4, 2), rows - 1)
    counts = {count for count in _TRIED if count <= most} | (
        {wanted or 0} & set(range(2, min(rows, 500)))
    )
    distances = pairwise_distances(vectors[:_ROWS_IN_SILHOUETTE])

    def trial(count: int) -> Trial:
        model = _fitted(vectors, count, seed)
        labels = model.labels_[:_ROWS_IN_SILHOUETTE]
        width = silhouette_score(distances, labels, metric="precomputed") if np.ptp(labels) else 0
        return Trial(count, float(width), float(model.inertia_ / rows))

    return list(in_order(trial, sorted(counts, reverse=True), threads, len(counts)))[::-1]


def _fitted(vectors: Float32s, count: int, seed: int) -> KMeans:
    """On one thread, since the order in which threads add up would change the result."""
    with threadpool_limits(1, "openmp"):
        return KMeans(count, n_init=1, max_iter=60, random_state=seed % 2**32).fit(vectors)
