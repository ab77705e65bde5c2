"""Find the passages that are most like a text, by its words and its meaning together."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tamis.discovery.neighbours import top_k
from tamis.features.counts import count_corpus
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import extract_terms
from tamis.features.vocabulary import Lexicon
from tamis.native.arrays import Float32s, Int32s, Int64s, Matrix, Out
from tamis.native.kernels import kernel
from tamis.native.sparse import CSRMatrix
from tamis.native.threads import map_in_order

BM25_SHARE = 0.4
_K1, _B = 1.2, 0.75
_SETTINGS, _FIELD = FeatureSettings(ngrams=1, stem="english", edges=False), Field("text", "text")
_CELLS_AT_ONCE, _FEWEST_ROWS, _TEXTS_READ_AT_ONCE = 1_000_000, 16, 256
# From this share of the passages on, going through all of them is quicker than looking some up.
_COMMON = 0.15
_Found: TypeAlias = tuple[Int32s, Int64s, Float32s]


class HybridSearch:
    """A score runs from 0 to 1, and depends on the query and the passages alone.

    It mixes the cosine of the two vectors with BM25 (Robertson and Zaragoza 2009), as a share of
    what the query would score against itself.
    """

    def __init__(
        self, passages: pl.Series, starts: Int64s, vectors: Float32s | None, threads: int | None
    ) -> None:
        """Target i has the passages `starts[i]:starts[i + 1]`, of which there is at least one."""
        self._starts, self._threads = starts, threads
        self._columns = None if vectors is None else np.ascontiguousarray(vectors.T)
        counts = count_corpus({"text": passages}, [_FIELD], _SETTINGS, threads).fields[_FIELD]
        self._lexicon, rows, self._size = Lexicon(counts.terms), counts.rows, len(passages)
        frequencies = np.bincount(rows.columns, minlength=counts.terms.size)
        # The last is that of a term which no passage has.
        frequencies = np.append(frequencies, 0)
        odds = (self._size - frequencies + 0.5) / (frequencies + 0.5)
        self._rarity = np.log1p(odds).astype(np.float32)
        self._usual = max(float(rows.values.sum()) / self._size, 1.0)
        weighted = rows._replace(values=self._saturated(rows) * self._rarity[rows.columns])
        self._postings = weighted.transpose(counts.terms.size)
        common = np.flatnonzero(frequencies > _COMMON * self._size)
        self._slots = np.full(counts.terms.size, -1)
        self._slots[common] = np.arange(common.size)
        self._common = np.zeros((common.size, self._size), np.float32)
        postings = self._postings.take(common)
        self._common[postings.row_indices(), postings.columns] = postings.values

    def find(
        self,
        texts: pl.Series,
        vectors: Float32s | None,
        most: int,
        done: Callable[[float], None] = lambda share: None,
    ) -> _Found:
        """For each text its best targets, the best passage of each, and their scores."""
        size = max(_CELLS_AT_ONCE // self._size, _FEWEST_ROWS)
        stride = max(size, _TEXTS_READ_AT_ONCE)

        def blocks(start: int) -> list[_Found]:
            queries, found = self._query(texts[start : start + stride]), []
            for first in range(0, queries.height, size):
                rows = np.arange(first, min(first + size, queries.height))
                meanings = None if vectors is None else vectors[start + rows]
                found.append(self._best(queries.take(rows), meanings, most))
            return found

        parts, starts = [], range(0, len(texts), stride)
        with threadpool_limits(1, "blas"):
            for number, some in enumerate(map_in_order(blocks, starts, self._threads), 1):
                parts += some
                done(number / len(starts))
        targets, passages, scores = map(np.concatenate, zip(*parts, strict=True))
        return targets, passages, scores

    def _best(self, queries: CSRMatrix, vectors: Float32s | None, most: int) -> _Found:
        scores = np.zeros((queries.height, self._size), np.float32)
        _add_postings(*queries, *self._postings, self._slots, self._common, scores)
        np.minimum(scores, 1, out=scores)
        if vectors is not None and self._columns is not None:
            scores *= np.float32(BM25_SHARE)
            scores += (vectors * np.float32(1 - BM25_SHARE)) @ self._columns
        best = scores
        if (count := self._starts.size - 1) < self._size:
            _best_scores(scores, self._starts, best := np.empty((len(scores), count), np.float32))
        targets, found = top_k(best, most)
        passages = np.empty(targets.shape, np.int64)
        _best_passages(scores, self._starts, targets, passages)
        return targets, passages, found.clip(0, 1)

    def _query(self, texts: pl.Series) -> CSRMatrix:
        rows = self._lexicon.transform(extract_terms(texts, "text", _SETTINGS))
        owners = rows.row_indices()
        own = np.bincount(owners, self._saturated(rows) * self._rarity[rows.columns], rows.height)
        return rows._replace(values=(1 / own[owners]).astype(np.float32))

    def _saturated(self, rows: CSRMatrix) -> Float32s:
        owners = rows.row_indices()
        lengths = np.bincount(owners, rows.values, rows.height)[owners]
        damping = _K1 * (1 - _B + _B * lengths / self._usual)
        return np.asarray(rows.values / (rows.values + damping), np.float32)


@kernel
def _add_postings(
    offsets: Int64s,
    terms: Int32s,
    factors: Float32s,
    starts: Int64s,
    passages: Int32s,
    weights: Float32s,
    slots: Int64s,
    common: Matrix[Float32s],
    scores: Out[Matrix[Float32s]],
) -> None:
    """scores[i, p] = sum of factor * weight of passage p, over the known terms of query i.

    A term with a slot has a weight for every passage in `common`, which is added in vector steps.
    """
    for row in range(offsets.size - 1):
        sums = scores[row]
        for at in range(offsets[row], offsets[row + 1]):
            term, factor = terms[at], factors[at]
            if term >= 0 and slots[term] >= 0:
                dense = common[slots[term]]
                for passage in range(sums.size):
                    sums[passage] += factor * dense[passage]
            elif term >= 0:
                for posting in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
                    sums[np.uint32(passages[posting])] += factor * weights[posting]


@kernel
def _best_scores(scores: Matrix[Float32s], starts: Int64s, best: Out[Matrix[Float32s]]) -> None:
    """`np.maximum.reduceat` along rows, which is slower and holds the GIL."""
    for row in range(best.shape[0]):
        for target in range(best.shape[1]):
            first = np.uint64(starts[target])
            top = scores[row, first]
            for passage in range(first + np.uint64(1), np.uint64(starts[target + 1])):
                top = max(top, scores[row, passage])
            best[row, target] = top


@kernel
def _best_passages(
    scores: Matrix[Float32s], starts: Int64s, targets: Matrix[Int32s], best: Out[Matrix[Int64s]]
) -> None:
    for row in range(targets.shape[0]):
        for rank in range(targets.shape[1]):
            found = starts[targets[row, rank]]
            for passage in range(found + 1, starts[targets[row, rank] + 1]):
                found = passage if scores[row, passage] > scores[row, found] else found
            best[row, rank] = found
