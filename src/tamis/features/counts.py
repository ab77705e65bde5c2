"""Count the terms of every document once, so that folds and models can share the work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tamis.features import strings
from tamis.features.documents import Documents, chunks
from tamis.features.index import Index
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import terms_of
from tamis.native.arrays import Array, Bytes, UInt64s, offsets_of
from tamis.native.sparse import Rows
from tamis.native.threads import in_order

# Texts with no more tokens than this on average, such as names, also get their edges as terms.
_SHORT_TEXT = 3


@dataclass(frozen=True)
class Counts:
    """How often each term occurs in each row. Terms are numbered as they first appear."""

    rows: Rows
    terms: strings.Strings
    lengths: Bytes
    """Each term's number of tokens."""
    index: Index


@dataclass(frozen=True)
class Corpus:
    settings: FeatureSettings
    fields: dict[Field, Counts]
    fingerprints: UInt64s
    """Equal for rows with the same text, whatever its case and spacing."""

    def take(self, indices: Array) -> Corpus:
        fields = {f: replace(c, rows=c.rows.take(indices)) for f, c in self.fields.items()}
        return Corpus(self.settings, fields, self.fingerprints[indices])


def count_corpus(
    documents: Documents, fields: Sequence[Field], settings: FeatureSettings, threads: int | None
) -> Corpus:
    pieces = chunks(documents)

    def count(field: Field, settings: FeatureSettings = settings) -> tuple[Counts, UInt64s]:
        def terms(piece: Documents) -> Ngrams:
            return terms_of(piece[field.column], field.kind, settings)

        # Users' functions need not be safe to call from several threads.
        return gather(in_order(terms, pieces, 1 if field.kind == "custom" else threads))

    counted, prints = {}, {}
    for field in fields:
        counted[field], prints[field] = count(field)
        if field.kind != "text":
            continue
        if settings.keep_case:
            _, prints[field] = count(field, replace(settings, keep_case=False))
        if _is_short(counted[field]) if settings.edges is None else settings.edges:
            edges = Field(field.column, "edges")
            counted[edges], _ = count(edges)
        if settings.patterns or settings.functions:
            custom = Field(field.column, "custom")
            counted[custom], _ = count(custom)
    return Corpus(settings, counted, _fingerprints(prints))


def gather(parts: Iterable[Ngrams]) -> tuple[Counts, UInt64s]:
    """Number the n-grams of consecutive runs of rows. Also returns a hash of each row's terms."""
    index = Index()
    sizes, columns, counts, terms, lengths, prints = [], [], [], [], [], []
    for ngrams in parts:
        numbers, new = index.add(ngrams.keys)
        sizes.append(np.diff(ngrams.offsets))
        columns.append(numbers)
        counts.append(ngrams.counts.copy())
        terms.append(ngrams.spell(new))
        lengths.append(ngrams.lengths[new])
        prints.append(np.diff(offsets_of(ngrams.keys.view(np.int64))[ngrams.offsets]))
    rows = Rows(offsets_of(_joined(sizes)), _joined(columns), _joined(counts))
    gathered = Counts(rows, strings.concatenate(terms), _joined(lengths), index)
    return gathered, _joined(prints).view(np.uint64)


def _joined(parts: list[Array]) -> Array:
    """Concatenate, and let go of the parts at once."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _is_short(counts: Counts) -> bool:
    filled = np.count_nonzero(np.diff(counts.rows.offsets))
    if counts.rows.columns.size > filled * _SHORT_TEXT**2:
        return False
    return bool(np.count_nonzero(counts.lengths[counts.rows.columns] == 1) <= _SHORT_TEXT * filled)


def _fingerprints(prints: dict[Field, UInt64s]) -> UInt64s:
    """Rows are duplicates when their texts are; rows with no text, when all the rest is."""
    text, rest = np.zeros((2, len(next(iter(prints.values())))), np.uint64)
    for place, (field, hashes) in enumerate(prints.items()):
        total = text if field.kind == "text" else rest
        total += hashes * np.uint64(2 * place + 1)
    return np.where(text != 0, text, rest)
