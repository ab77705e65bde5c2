"""k-means on vectors smoothed over their nearest-neighbour graph, and the choice of k."""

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

_MAX_NEIGHBOURS = 15
_ROWS_PER_NEIGHBOUR = 20
_SMOOTHING_STEPS = 8
# This much of a row's own vector is added back, so that a tight group can still be split.
_SELF_WEIGHT = 0.05
_CANDIDATE_COUNTS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 26, 34, 45, 60, 80, 110, 150)
# The number of clusters that the user asks for is scored too, if it is below this.
_MAX_TRIAL_CLUSTERS = 500
_MAX_TRIAL_ROWS = 5_000
_MAX_SILHOUETTE_ROWS = 1_500
_RESTARTS = 4
_MAX_ITERATIONS = 60
_NEAR_BEST_SILHOUETTE = 0.9
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Trial:
    """The scores of k-means with one number of clusters."""

    clusters: int
    silhouette: float
    inertia: float
    """The mean squared distance of a row from its centre."""


@dataclass(frozen=True)
class Clustering:
    """A fitted clustering. No cluster is empty."""

    smoothed: Float32s
    """Each row's vector after smoothing."""
    neighbours: Int32s
    """(rows, neighbours), nearest first. The first is normally the row itself."""
    centres: Float32s
    labels: Int64s
    trials: list[Trial]

    def nearest_centre(self, vectors: Float32s) -> Int64s:
        """Return the cluster whose centre is nearest to each vector, by Euclidean distance."""
        closeness = vectors @ self.centres.T - (self.centres**2).sum(axis=1) / 2
        return np.asarray(closeness.argmax(axis=1))


def fit_clusters(
    vectors: Float32s, n_clusters: int | None, seed: int, threads: int | None
) -> Clustering:
    """Cluster unit vectors, which must be in random order. If `n_clusters` is None, choose it."""
    smoothed, neighbours = _smooth_over_neighbours(vectors, threads)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        trials = _run_trials(smoothed[:_MAX_TRIAL_ROWS], n_clusters, seed, threads)
        k = min(n_clusters or choose_cluster_count(trials), len(vectors))

        def restart(number: int) -> KMeans:
            return _fit_kmeans(smoothed, _initial_centres(smoothed, k, seed + number))

        models = map_in_order(restart, range(_RESTARTS), threads)
        best = min(models, key=lambda model: model.inertia_)
    used, labels = np.unique(best.labels_, return_inverse=True)
    return Clustering(smoothed, neighbours, best.cluster_centers_[used], labels, trials)


def choose_cluster_count(trials: list[Trial]) -> int:
    """Of the counts whose silhouette is near the best, return the one nearest to the elbow."""
    if not trials:
        return 1
    best = max(trial.silhouette for trial in trials)
    # The best itself must qualify, even if it is negative.
    threshold = min(_NEAR_BEST_SILHOUETTE * best, best)
    counts = [trial.clusters for trial in trials if trial.silhouette >= threshold]
    elbow = find_elbow(trials)
    return min(counts, key=lambda count: abs(math.log(count / elbow)))


def find_elbow(trials: list[Trial]) -> int:
    """Return the count at which inertia is furthest below the line from its first to last point."""
    counts, inertias = np.array([(trial.clusters, trial.inertia) for trial in trials]).T
    chord = np.interp(counts, counts[[0, -1]], inertias[[0, -1]])
    return int(counts[(chord - inertias).argmax()])


def silhouette(distances: Float32s, labels: Array) -> float:
    """Return the mean of (b - a) / max(a, b) (Rousseeuw 1987), from (rows, rows) distances.

    a is a row's mean distance from the rest of its cluster, and b is its mean distance from the
    nearest other cluster. A row that is alone in its cluster counts as 0.
    """
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if sizes.size < 2:
        return 0.0
    is_member = codes[:, None] == np.arange(sizes.size)
    sums = distances @ is_member.astype(np.float32)
    a = sums[is_member] / np.maximum(sizes[codes] - 1, 1)
    b = np.where(is_member, np.inf, sums / sizes).min(axis=1)
    scores = (b - a) / np.maximum(np.maximum(a, b), 1e-12)
    return float(np.mean(scores * (sizes[codes] > 1)))


def _smooth_over_neighbours(vectors: Float32s, threads: int | None) -> tuple[Float32s, Int32s]:
    """Average the vectors repeatedly over their k-nearest-neighbour graph. Also return the graph.

    k-means assumes round clusters, but topics are long, curved clouds. Smoothing makes them rounder
    (Zhang et al. 2019, "Attributed graph clustering via adaptive graph convolution").
    """
    n_rows = len(vectors)
    n_neighbours = min(_MAX_NEIGHBOURS, 1 + n_rows // _ROWS_PER_NEIGHBOUR)
    neighbours, _ = nearest_neighbours(vectors, vectors, n_neighbours, threads)
    ones = np.ones(neighbours.size, np.float32)
    offsets = np.arange(n_rows + 1) * n_neighbours
    graph = csr_array((ones, neighbours.ravel(), offsets), (n_rows, n_rows))
    graph = graph + graph.T
    smoothed = vectors
    for _ in range(_SMOOTHING_STEPS):
        smoothed = normalise_rows(graph @ smoothed)
    return normalise_rows(smoothed + _SELF_WEIGHT * vectors), neighbours


def _run_trials(
    vectors: Float32s, n_clusters: int | None, seed: int, threads: int | None
) -> list[Trial]:
    """Score each candidate number of clusters, in ascending order."""
    n_rows = len(vectors)
    max_count = min(2 * math.sqrt(n_rows), max(n_rows / 4, 2), n_rows - 1)
    counts = {count for count in _CANDIDATE_COUNTS if count <= max_count}
    if n_clusters and 2 <= n_clusters < min(n_rows, _MAX_TRIAL_CLUSTERS):
        counts.add(n_clusters)
    if not counts:
        return []
    distances = pairwise_distances(vectors[:_MAX_SILHOUETTE_ROWS])
    # Initialising takes longer than fitting, so the trials share one sequence of initial centres.
    centres = _initial_centres(vectors, max(counts), seed)

    def run_trial(count: int) -> Trial:
        model = _fit_kmeans(vectors, centres[:count])
        score = silhouette(distances, model.labels_[:_MAX_SILHOUETTE_ROWS])
        return Trial(count, score, float(model.inertia_ / n_rows))

    # The slowest trials start first, so that the threads finish together.
    trials = map_in_order(run_trial, sorted(counts, reverse=True), threads, ahead=len(counts))
    return list(trials)[::-1]


def _initial_centres(vectors: Float32s, count: int, seed: int) -> Float32s:
    """Choose centres among the first rows by k-means++ (Arthur and Vassilvitskii 2007)."""
    sample = vectors[:_MAX_TRIAL_ROWS].astype(np.float64)
    centres, _ = kmeans_plusplus(sample, count, random_state=seed % 2**32)
    return np.asarray(centres, np.float32)


def _fit_kmeans(vectors: Float32s, centres: Float32s) -> KMeans:
    """Fit on one thread, since the order in which threads add up would change the result."""
    with _THREAD_POOLS.limit(limits=1, user_api="openmp"):
        return KMeans(len(centres), init=centres, n_init=1, max_iter=_MAX_ITERATIONS).fit(vectors)
