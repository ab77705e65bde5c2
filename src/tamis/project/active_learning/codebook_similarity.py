"""How similar documents are to what the codebook says of each class."""

from collections.abc import Mapping

import numpy as np

from tamis.data.codebook_entry import CodebookEntry
from tamis.model.training.descriptions import name_as_words
from tamis.native.arrays import Float32s, Int64s
from tamis.project.active_learning.feature_matrix import FeatureMatrix


class CodebookSimilarity:
    """Scores documents by their cosine with each class's text: by TF-IDF, plus by any embedding."""

    def __init__(self, matrix: FeatureMatrix, codebook: Mapping[int, CodebookEntry]) -> None:
        self.class_ids = np.array(sorted(codebook), np.int64)
        """The class of each column of the scores, in ascending order."""
        entries = [codebook[class_id] for class_id in self.class_ids.tolist()]
        texts = [f"{name_as_words(entry.label)}\n{entry.as_text()}" for entry in entries]
        self._matrix = matrix
        self._terms = matrix.vectorise(texts).to_scipy(matrix.words.width).T.tocsr()
        self._embeddings = None if matrix.embed is None else matrix.embed(texts)

    def scores(self, documents: Int64s) -> Float32s:
        """Return the similarities, (documents, classes)."""
        words = self._matrix.words
        scores = (words.rows.take(documents).to_scipy(words.width) @ self._terms).toarray()
        if self._embeddings is not None and self._matrix.embeddings is not None:
            scores += self._matrix.embeddings[documents] @ self._embeddings.T
        return np.asarray(scores, np.float32)

    def closest_classes(self, document: int, limit: int) -> list[int]:
        """Return up to `limit` classes that resemble the document at all, the closest first."""
        (scores,) = self.scores(np.array([document]))
        best = np.argsort(-scores, kind="stable")[:limit]
        return list(self.class_ids[best[scores[best] > 0]].tolist())
