"""A trained model whose scores are not a sum over terms: trees, or an SVM on a projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tamis.features.documents import Documents, map_chunks
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings, Field
from tamis.features.vocabulary import Vocabulary
from tamis.learners.projection import Projection
from tamis.learners.trees import Trees
from tamis.model.feature_layout import FieldColumns, Layout
from tamis.native.arrays import Float32s
from tamis.native.sparse import CSRMatrix, from_scipy

HEADS: dict[str, type[Trees | Projection]] = {"trees": Trees, "projection": Projection}
# Of a long document, only the terms with the largest values are tried for an explanation.
_MOST_TRIED = 500


@dataclass(frozen=True)
class NonlinearModel:
    settings: FeatureSettings
    fields: tuple[FieldColumns, ...]
    biases: Float32s
    priors: Float32s
    """The log-odds of a document in which no term is known."""
    head: Trees | Projection
    exclusive: bool
    scale: float
    """What calibration multiplies the head's scores by."""

    @property
    def layout(self) -> Layout:
        return Layout(self.settings, self.fields)

    def logits(self, documents: Documents, threads: int | None) -> Float32s:
        return map_chunks(self._logits, documents, 1 if self.settings.functions else threads)

    def tables(self) -> Iterator[tuple[Field, Vocabulary, Float32s]]:
        """For each field, how each term alone would move the log-odds of an empty document."""
        for part, start in zip(self.fields, self.layout.starts, strict=False):
            count = part.vocabulary.scales.size
            columns = np.arange(start, start + count, dtype=np.int32)
            offsets = np.append(0, np.arange(count + 1))
            scores = self._scores(CSRMatrix(offsets, columns, np.full(count, part.scale / 2, "f")))
            yield part.field, part.vocabulary, scores[1:] - scores[0]

    def shares(self, document: Documents) -> Iterator[tuple[Field, Ngrams, Float32s]]:
        """For each field, its terms in one document, and what the log-odds lose without each."""
        row = self.layout.rows(document)
        whole, matrix = self._scores(row), row.to_scipy(self.layout.width)
        for field, ngrams, entries in self.layout.entries(document):
            sizes = entries.sum(axis=1)
            tried = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_TRIED)]
            without = matrix[np.zeros(tried.size, int)] - entries[tried]
            shares = np.zeros((sizes.size, self.biases.size), np.float32)
            shares[tried] = whole - self._scores(from_scipy(without))
            yield field, ngrams, shares

    def concealed(self, copies: int = 0) -> Self:
        """The same model as it may be saved: without the text of rare terms, or their order."""
        layout, order = self.layout.concealed(copies)
        head = self.head
        if isinstance(head, Trees):
            # The last item is for the leaves, whose column is -1.
            numbers = np.append(order.argsort(), -1).astype(np.int32)
            head = head._replace(columns=numbers[np.maximum(head.columns, -1)])
        else:
            head = head._replace(components=head.components[order])
        return replace(self, fields=layout.fields, head=head)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.concealed())

    def _logits(self, documents: Documents) -> Float32s:
        rows = self.layout.rows(documents)
        logits = self._scores(rows) + self.biases
        logits[~rows.has_entries()] = self.priors
        return logits

    def _scores(self, rows: CSRMatrix) -> Float32s:
        return self.head.scores(rows, self.exclusive) * np.float32(self.scale)
