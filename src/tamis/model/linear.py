"""A trained linear model: one table of weights for each field, and how to score documents."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tamis.features.documents import Documents, Texts, count_documents, map_chunks
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import extract_char_ngrams, extract_terms
from tamis.features.vocabulary import Lexicon, Vocabulary
from tamis.native.arrays import Float32s, UInt64s
from tamis.native.sparse import CSRMatrix


@dataclass(frozen=True)
class Spelling:
    """Weights of character n-grams, for unknown words. Known words have theirs added in."""

    lexicon: Lexicon
    weights: Float32s


@dataclass(frozen=True)
class FieldWeights:
    field: Field
    vocabulary: Vocabulary
    weights: Float32s
    """(terms, outputs)"""
    spelling: Spelling | None

    def read(
        self, texts: Texts, settings: FeatureSettings
    ) -> tuple[Ngrams, list[tuple[CSRMatrix, Float32s]]]:
        """The texts' terms, and the products that add up to their scores.

        Each product is a matrix with one entry for each term, and the weights to multiply it by.
        """
        ngrams = extract_terms(texts, self.field.kind, settings)
        rows = self.vocabulary.transform(ngrams, settings.values)
        products = [(rows, self.weights)]
        if self.spelling is not None:
            unknown = ((rows.columns < 0) & (ngrams.lengths == 1)).nonzero()[0]
            if unknown.size:
                grams = self.spelling.lexicon.transform(
                    extract_char_ngrams(ngrams.to_strings(unknown), settings)
                )
                columns = np.full(rows.columns.size, -1, np.int32)
                columns[unknown] = np.where(grams.has_entries(), np.arange(unknown.size), -1)
                products.append(
                    (rows._replace(columns=columns), grams.matmul(self.spelling.weights))
                )
        return ngrams, products

    def counted(self, copies: int) -> Self:
        spelling = self.spelling and replace(
            self.spelling, lexicon=self.spelling.lexicon.with_row_counts()
        )
        vocabulary = self.vocabulary.with_row_counts(self.field.kind, copies)
        return replace(self, vocabulary=vocabulary, spelling=spelling)

    def concealed(self) -> "FieldWeights":
        vocabulary, order = self.vocabulary.hide_rare_terms()
        spelling = None
        if self.spelling is not None:
            grams, places = self.spelling.lexicon.hide_rare_terms()
            spelling = Spelling(grams, self.spelling.weights.take(places, axis=0))
        return FieldWeights(self.field, vocabulary, self.weights.take(order, axis=0), spelling)


@dataclass(frozen=True)
class SeenRows:
    """The rows that a student was trained on. Its calibration is for other rows, and would
    overstate how sure it can be of these, so their log-odds are drawn in."""

    keys: UInt64s
    """In rising order: for each row, the sum of its fields' fingerprints."""
    centre: Float32s
    scale: float

    def temper(self, logits: Float32s, keys: UInt64s) -> None:
        seen = self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys
        logits[seen] = self.centre + np.float32(self.scale) * (logits[seen] - self.centre)


@dataclass(frozen=True)
class LinearModel:
    settings: FeatureSettings
    fields: tuple[FieldWeights, ...]
    biases: Float32s
    priors: Float32s
    """The log-odds of a document in which no term is known."""
    quantised: bool = field(default=False, kw_only=True)
    """Whether each table's weights are whole numbers of one step for each output."""
    seen: SeenRows | None = field(default=None, kw_only=True)

    def logits(self, documents: Documents, threads: int | None) -> Float32s:
        """The blend's log-odds, (rows, outputs)."""
        return map_chunks(self._logits, documents, 1 if self.settings.functions else threads)

    def keys(self, documents: Documents) -> UInt64s:
        """Those by which `seen` knows rows."""
        terms = (
            extract_terms(documents[p.field.column], p.field.kind, self.settings)
            for p in self.fields
        )
        return np.asarray(np.sum([ngrams.fingerprints() for ngrams in terms], axis=0))

    def tables(self) -> Iterator[tuple[Field, Vocabulary, Float32s]]:
        """For each field, the weights of its terms."""
        return ((part.field, part.vocabulary, part.weights) for part in self.fields)

    def shares(self, document: Documents) -> Iterator[tuple[Field, Ngrams, Float32s]]:
        """For each field, its terms in one document, and what each adds to the log-odds."""
        for part in self.fields:
            ngrams, products = part.read(document[part.field.column], self.settings)
            entries = np.arange(ngrams.keys.size + 1)
            # With a row for each entry, the product that scores a text gives each term's share.
            shares = [rows._replace(offsets=entries).matmul(table) for rows, table in products]
            yield part.field, ngrams, np.sum(shares, axis=0)

    def counted(self, copies: int) -> Self:
        """With the row counts that files before version 3 lack. See `Vocabulary.counted`."""
        return replace(self, fields=tuple(part.counted(copies) for part in self.fields))

    def concealed(self, copies: int = 0) -> Self:
        """The same model as it may be saved: without the text of rare terms, or their order."""
        return replace(self, fields=tuple(part.concealed() for part in self.counted(copies).fields))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.concealed())

    def _logits(self, documents: Documents) -> Float32s:
        logits, known = self.biases, np.zeros(count_documents(documents), bool)
        keys = np.zeros(known.size, np.uint64)
        for part in self.fields:
            ngrams, products = part.read(documents[part.field.column], self.settings)
            for rows, weights in products:
                logits = logits + rows.matmul(weights)
                known |= rows.has_entries()
            if self.seen is not None:
                keys += ngrams.fingerprints()
        if self.seen is not None:
            self.seen.temper(logits, keys)
        logits[~known] = self.priors
        return logits
