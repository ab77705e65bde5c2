"""k-means on vectors that have been drawn towards their neighbours, and the choice of k."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances
from threadpoolctl import ThreadpoolController

from tamis.discovery.neighbours import nearest_neighbours
from tamis.native.arrays import Array, Float32s, Int32s, Int64s, normalise_rows
from tamis.native.threads import map_in_order

_NEIGHBOURS, _ROWS_A_NEIGHBOUR, _STEPS = 15, 20, 8
# This much of a row's own vector is kept, so that a tight group can still be split.
_OWN = 0.05
_TRIED = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 26, 34, 45, 60, 80, 110, 150)
_MOST_TRIED, _ROWS_TRIED, _ROWS_IN_SILHOUETTE, _STARTS = 500, 5_000, 1_500, 4
# Of the numbers whose silhouette is this near to the best, the one nearest the elbow is taken.
_NEAR_BEST = 0.9
_POOLS = ThreadpoolController()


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
        closeness = vectors @ self.centres.T - (self.centres**2).sum(axis=1) / 2
        return np.asarray(closeness.argmax(axis=1))


def cluster(vectors: Float32s, wanted: int | None, seed: int, threads: int | None) -> Clustering:
    """k-means wants round clusters, and topics are long, bent clouds. Averaging over the graph of
    nearest neighbours rounds them, as in Zhang et al. 2019, "Attributed graph clustering via
    adaptive graph convolution". The rows must be in random order."""
    rows = len(vectors)
    each = min(_NEIGHBOURS, 1 + rows // _ROWS_A_NEIGHBOUR)
    neighbours, _ = nearest_neighbours(vectors, vectors, each, threads)
    edges = np.ones(neighbours.size, np.float32), neighbours.ravel(), np.arange(rows + 1) * each
    graph = csr_array(edges, (rows, rows))
    graph, smooth = graph + graph.T, vectors
    for _ in range(_STEPS):
        smooth = normalise_rows(graph @ smooth)
    smooth = normalise_rows(smooth + _OWN * vectors)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        trials = _tried(smooth[:_ROWS_TRIED], wanted, seed, threads)
        count = min(wanted or choose_cluster_count(trials), rows)

        def start(number: int) -> KMeans:
            return _fitted(smooth, _seeds(smooth, count, seed + number))

        starts = map_in_order(start, range(_STARTS), threads)
        best = min(starts, key=lambda model: model.inertia_)
    used, labels = np.unique(best.labels_, return_inverse=True)
    return Clustering(smooth, neighbours, best.cluster_centers_[used], labels, trials)


def choose_cluster_count(trials: list[Trial]) -> int:
    if not trials:
        return 1
    best, knee = max(one.silhouette for one in trials), find_elbow(trials)
    near = [one.clusters for one in trials if one.silhouette >= min(_NEAR_BEST * best, best)]
    return min(near, key=lambda count: abs(math.log(count / knee)))


def find_elbow(trials: list[Trial]) -> int:
    """Where inertia lies furthest under the line from its first point to its last."""
    counts, inertias = np.array([(one.clusters, one.inertia) for one in trials]).T
    return int(counts[(np.interp(counts, counts[[0, -1]], inertias[[0, -1]]) - inertias).argmax()])


def silhouette(distances: Float32s, labels: Array) -> float:
    """The mean of (b - a) / max(a, b), as in Rousseeuw 1987. A row that is alone counts as 0.

    a is a row's mean distance from the rest of its cluster, and b that from the nearest other.
    """
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if sizes.size < 2:
        return 0.0
    members = codes[:, None] == np.arange(sizes.size)
    sums = distances @ members.astype(np.float32)
    own = sums[members] / np.maximum(sizes[codes] - 1, 1)
    other = np.where(members, np.inf, sums / sizes).min(axis=1)
    widths = (other - own) / np.maximum(np.maximum(own, other), 1e-12)
    return float(np.mean(widths * (sizes[codes] > 1)))


def _tried(vectors: Float32s, wanted: int | None, seed: int, threads: int | None) -> list[Trial]:
    rows = len(vectors)
    most = min(2 * math.sqrt(rows), max(rows / 4, 2), rows - 1)
    counts = {count for count in _TRIED if count <= most}
    if wanted and 2 <= wanted < min(rows, _MOST_TRIED):
        counts.add(wanted)
    if not counts:
        return []
    distances = pairwise_distances(vectors[:_ROWS_IN_SILHOUETTE])
    # Seeding takes longer than fitting, and the first of many seeds are those of fewer.
    seeds = _seeds(vectors, max(counts), seed)

    def trial(count: int) -> Trial:
        model = _fitted(vectors, seeds[:count])
        width = silhouette(distances, model.labels_[:_ROWS_IN_SILHOUETTE])
        return Trial(count, width, float(model.inertia_ / rows))

    return list(map_in_order(trial, sorted(counts, reverse=True), threads, len(counts)))[::-1]


def _seeds(vectors: Float32s, count: int, seed: int) -> Float32s:
    """Arthur and Vassilvitskii 2007, "k-means++", on the first rows."""
    some = vectors[:_ROWS_TRIED].astype(np.float64)
    return np.asarray(kmeans_plusplus(some, count, random_state=seed % 2**32)[0], np.float32)


def _fitted(vectors: Float32s, seeds: Float32s) -> KMeans:
    """On one thread, since the order in which threads add up would change the result."""
    with _POOLS.limit(limits=1, user_api="openmp"):
        return KMeans(len(seeds), init=seeds, n_init=1, max_iter=60).fit(vectors)
