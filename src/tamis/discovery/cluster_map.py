"""A pile's clusters, names and map. All are fitted to a sample, and the rest is placed among it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tamis.discovery.cluster_terms import describe_clusters
from tamis.discovery.kmeans import Clustering, Trial, cluster
from tamis.discovery.layout import lay_out
from tamis.discovery.neighbours import nearest_neighbours
from tamis.discovery.vectors import Space, by_meaning, by_words
from tamis.encoders.selection import select_encoder
from tamis.errors import TamisError, counted
from tamis.features.documents import check_lengths
from tamis.native.arrays import Float32s, Int32s, Int64s, normalise_rows, rank_within_groups

MAX_CLUSTERS = 1_000
_SAMPLE_ROWS, _PLACED_AMONG, _TYPICAL, _NAMING_WORDS = 20_000, 5, 3, 4
_SAME = 1 - 1e-5


@dataclass(frozen=True)
class Cluster:
    cluster: int
    name: str
    size: int
    words: list[str]
    topics: list[list[str]]
    typical: list[int]
    """Rows."""


@dataclass(frozen=True)
class ClusterMap:
    labels: Int64s
    """Each row's cluster. They are numbered from 0, the largest first."""
    clusters: list[Cluster]
    trials: list[Trial]
    place: Callable[[pl.Series], Int64s]
    """The clusters in which other texts would fall."""
    points: Callable[[], Float32s]
    """Each row's place on the map, which only a page needs."""
    notes: list[str]


def build_cluster_map(
    texts: pl.Series,
    *,
    wanted: int | None,
    meaning: bool,
    encoder: str | None,
    seed: int,
    threads: int | None,
    progress: Callable[[str, float | None], None],
) -> ClusterMap:
    """Equal texts count once in fitting. Empty ones go into one more cluster, the last."""
    check_lengths({"text": texts})
    texts = texts.str.strip_chars()
    distinct = texts.filter(texts != "").unique(maintain_order=True)
    if distinct.is_empty():
        raise TamisError("Every text is empty. Name the column of texts with --text.")
    distinct = distinct[np.random.default_rng(seed).permutation(len(distinct))]
    blank = int((texts == "").any())
    if wanted is not None and wanted > len(distinct):
        raise TamisError(
            f"{wanted:,} clusters were asked for, and there are only "
            f"{counted(len(distinct), 'distinct text')}. Ask for fewer."
        )
    sample = distinct[:_SAMPLE_ROWS]
    notes: list[str] = []
    # Threads share out whole jobs. Within one, BLAS would add in an order that depends on them.
    with threadpool_limits(1, "blas"):
        progress(task := "Embedding" if meaning else "Counting words", None)
        if meaning:
            files, notes = select_encoder(encoder, distinct)
            space, vectors = by_meaning(sample, files, threads, partial(progress, task))
        else:
            space, vectors = by_words(sample, seed, threads)
        progress("Clustering", None)
        found = cluster(vectors, wanted, seed, threads)
        placing = _Placing(space, vectors, found, threads)
        others, near = placing.of(distinct[_SAMPLE_ROWS:])
        rows = texts.replace_strict(distinct, np.arange(len(distinct)), default=-1).to_numpy()
        count = len(found.centres)
        labels = np.concatenate([found.labels, others, [count]])[rows]
        sizes = np.bincount(labels, minlength=count + 1)
        order = np.append(np.argsort(-sizes[:count], kind="stable"), count)
        numbers = order.argsort()
        progress("Naming", None)
        described = [*describe_clusters(sample, found.labels, count, seed, threads), ([], [])]
    central = np.einsum("ij,ij->i", vectors, _means(vectors, found.labels)[found.labels])
    ranks = rank_within_groups(central.astype(np.float64), found.labels)
    firsts = np.full(len(distinct) + 1, rows.size)
    np.minimum.at(firsts, rows, np.arange(rows.size))
    clusters: list[Cluster] = []
    for old in order[: count + blank].tolist():
        best = ((found.labels == old) & (ranks < _TYPICAL)).nonzero()[0]
        words, topics = described[old]
        typical = firsts[best[ranks[best].argsort()]].tolist()
        name = ", ".join(words[:_NAMING_WORDS]) or ("(no words)" if typical else "(no text)")
        clusters.append(Cluster(len(clusters), name, int(sizes[old]), words, topics, typical))

    @cache
    def points() -> Float32s:
        with threadpool_limits(1, "blas"):
            spots = lay_out(found.smooth, found.neighbours, seed)
        return np.asarray(np.vstack([spots, _beside(spots[near]), spots.min(axis=0) - 1])[rows])

    def place(new: pl.Series) -> Int64s:
        with threadpool_limits(1, "blas"):
            return np.asarray(numbers[placing.of(new.str.strip_chars())[0]])

    return ClusterMap(numbers[labels], clusters, found.trials, place, points, notes)


@dataclass(frozen=True)
class _Placing:
    space: Space
    vectors: Float32s
    found: Clustering
    threads: int | None

    def of(self, texts: pl.Series) -> tuple[Int64s, Int32s]:
        """Each text's cluster, by its neighbours in the sample, and those neighbours."""
        if texts.is_empty():
            return np.empty(0, np.int64), np.empty((0, 1), np.int32)
        near, likeness = nearest_neighbours(
            self.space(texts), self.vectors, _PLACED_AMONG, self.threads
        )
        smooth = sum(self.found.smooth[column] for column in near.T)
        labels = self.found.nearest_centre(normalise_rows(np.asarray(smooth)))
        return np.where(likeness[:, 0] > _SAME, self.found.labels[near[:, 0]], labels), near


def _beside(neighbours: Float32s) -> Float32s:
    """A point by the first of each row's, (rows, neighbours, 2), and towards the others."""
    gaps = neighbours - neighbours[:, :1]
    # Neighbours in another part of the map would put it in the void between.
    gaps *= (np.abs(gaps).max(axis=2) < 1)[..., None]
    return np.asarray(neighbours[:, 0] + gaps.mean(axis=1))


def _means(vectors: Float32s, labels: Int64s) -> Float32s:
    sums = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, labels, vectors)
    return normalise_rows(sums)
