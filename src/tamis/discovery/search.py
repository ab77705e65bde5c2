"""Find the passages that are most like a text, by its words and its meaning together."""

from collections.abc import Callable

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tamis.discovery.neighbours import highest
from tamis.features.counts import count_corpus
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import terms_of
from tamis.features.vocabulary import Lexicon
from tamis.native.arrays import Float32s, Grid, Int32s, Int64s, Out
from tamis.native.kernels import kernel
from tamis.native.sparse import Rows
from tamis.native.threads import in_order

WORDS_SHARE = 0.4
_K1, _B = 1.2, 0.75
_SETTINGS, _FIELD = FeatureSettings(ngrams=1, stem="english", edges=False), Field("text", "text")
_CELLS_AT_ONCE, _FEWEST_ROWS = 1_000_000, 16


class Search:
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
        self._postings = weighted.transposed(counts.terms.size)

    def find(
        self,
        texts: pl.Series,
        vectors: Float32s | None,
        most: int,
        done: Callable[[float], None] = lambda share: None,
    ) -> tuple[Int32s, Int64s, Float32s]:
        """For each text its best targets, the best passage of each, and their scores."""
        size = max(_CELLS_AT_ONCE // self._size, _FEWEST_ROWS)

        def block(start: int) -> tuple[Int32s, Int64s, Float32s]:
            some = texts[start : start + size]
            scores = np.zeros((len(some), self._size), np.float32)
            _add_postings(*self._query(some), *self._postings, scores)
            np.minimum(scores, 1, out=scores)
            if vectors is not None and self._columns is not None:
                scores *= np.float32(WORDS_SHARE)
                queries = vectors[start : start + size] * np.float32(1 - WORDS_SHARE)
                scores += queries @ self._columns
            whole = self._starts.size > self._size
            best = scores if whole else np.maximum.reduceat(scores, self._starts[:-1], axis=1)
            targets, found = highest(best, most)
            passages = np.empty(targets.shape, np.int64)
            _best_passages(scores, self._starts, targets, passages)
            return targets, passages, found.clip(0, 1)

        parts, starts = [], range(0, len(texts), size)
        with threadpool_limits(1, "blas"):
            for part in in_order(block, starts, self._threads):
                parts.append(part)
                done(len(parts) / len(starts))
        targets, passages, scores = map(np.concatenate, zip(*parts, strict=True))
        return targets, passages, scores

    def _query(self, texts: pl.Series) -> Rows:
        rows = self._lexicon.rows(terms_of(texts, "text", _SETTINGS))
        owners = np.arange(rows.height).repeat(np.diff(rows.offsets))
        own = np.bincount(owners, self._saturated(rows) * self._rarity[rows.columns], rows.height)
        return rows._replace(values=(1 / own[owners]).astype(np.float32))

    def _saturated(self, rows: Rows) -> Float32s:
        owners = np.arange(rows.height).repeat(np.diff(rows.offsets))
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
    scores: Out[Grid[Float32s]],
) -> None:
    """scores[i, p] = sum of factor * weight of passage p, over the known terms of query i."""
    for row in range(offsets.size - 1):
        for at in range(offsets[row], offsets[row + 1]):
            if terms[at] >= 0:
                for posting in range(starts[terms[at]], starts[terms[at] + 1]):
                    scores[row, passages[posting]] += factors[at] * weights[posting]


@kernel
def _best_passages(
    scores: Grid[Float32s], starts: Int64s, targets: Grid[Int32s], best: Out[Grid[Int64s]]
) -> None:
    for row in range(targets.shape[0]):
        for rank in range(targets.shape[1]):
            found = starts[targets[row, rank]]
            for passage in range(found + 1, starts[targets[row, rank] + 1]):
                found = passage if scores[row, passage] > scores[row, found] else found
            best[row, rank] = found
