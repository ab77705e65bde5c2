"""New documents as rows of one matrix, for learners that do not fold into a table of weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis.features.documents import Documents
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import extract_char_ngrams, extract_terms
from tamis.features.vocabulary import Lexicon, Vocabulary
from tamis.native.arrays import Int64s, offsets_from_lengths
from tamis.native.sparse import CSRMatrix, from_scipy, hstack


@dataclass(frozen=True)
class FieldColumns:
    field: Field
    vocabulary: Vocabulary
    scale: float
    grams: Lexicon | None = None
    """The character n-grams, if there are any."""
    gram_scale: float = 1.0


@dataclass(frozen=True)
class Layout:
    """The columns are each field's terms, and then each field's character n-grams."""

    settings: FeatureSettings
    fields: tuple[FieldColumns, ...]

    @property
    def starts(self) -> list[int]:
        """Where each run of columns starts, and then the width."""
        terms = [part.vocabulary.scales.size for part in self.fields]
        grams = [part.grams.terms.size if part.grams else 0 for part in self.fields]
        return list(offsets_from_lengths(np.array(terms + grams)).tolist())

    @property
    def width(self) -> int:
        return self.starts[-1]

    def concealed(self, copies: int) -> tuple["Layout", Int64s]:
        """As it may be saved, and the column that each column comes from."""
        starts, parts, terms, grams = self.starts, [], [], []
        for place, part in enumerate(self.fields):
            vocabulary, order = part.vocabulary.with_row_counts(
                part.field.kind, copies
            ).hide_rare_terms()
            terms.append(starts[place] + order)
            lexicon = None
            if part.grams is not None:
                lexicon, order = part.grams.with_row_counts().hide_rare_terms()
                grams.append(starts[len(self.fields) + place] + order)
            parts.append(replace(part, vocabulary=vocabulary, grams=lexicon))
        return Layout(self.settings, tuple(parts)), np.concatenate(terms + grams)

    def rows(self, documents: Documents) -> CSRMatrix:
        """The order of a row's entries follows from its text alone, so that sums over them are
        rounded alike however the columns are numbered."""
        parts = []
        for _, ngrams, entries in self.entries(documents):
            count = ngrams.keys.size
            adding = CSRMatrix(
                ngrams.offsets, np.arange(count, dtype=np.int32), np.ones(count, "f")
            )
            parts.append(from_scipy(adding.to_scipy(count) @ entries))
        return hstack(parts, [0] * len(parts))

    def entries(self, documents: Documents) -> Iterator[tuple[Field, Ngrams, Any]]:
        """Each field's terms, and a SciPy matrix of what each adds to the row of its document."""
        starts = self.starts
        for place, part in enumerate(self.fields):
            ngrams = extract_terms(documents[part.field.column], part.field.kind, self.settings)
            _, columns, values = part.vocabulary.transform(ngrams, self.settings.values)
            owners = (columns >= 0).nonzero()[0]
            cells = [(values[owners] * np.float32(part.scale), owners, columns[owners])]
            if part.grams and (words := (ngrams.lengths == 1).nonzero()[0]).size:
                grams = part.grams.transform(
                    extract_char_ngrams(ngrams.to_strings(words), self.settings)
                )
                known = grams.columns >= 0
                owners = words.repeat(np.diff(grams.offsets))[known]
                shift = starts[len(self.fields) + place] - starts[place]
                sizes = values[owners] * grams.values[known] * np.float32(part.gram_scale)
                cells.append((sizes, owners, grams.columns[known] + shift))
            sizes, owners, found = map(np.concatenate, zip(*cells, strict=True))
            order = owners.argsort(kind="stable")
            offsets = offsets_from_lengths(np.bincount(owners, minlength=columns.size))
            entries = CSRMatrix(
                offsets, (found[order] + starts[place]).astype(np.int32), sizes[order]
            )
            yield part.field, ngrams, entries.to_scipy(starts[-1])
