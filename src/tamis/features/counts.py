"""Count the terms of every document once, so that folds and models can share the work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.features import strings
from tamis.features.documents import Documents, map_chunks, split_into_chunks, take_documents
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import extract_terms
from tamis.native.arrays import Array, Bytes, Float32s, UInt64s, offsets_from_lengths
from tamis.native.sparse import CSRMatrix
from tamis.native.threads import map_in_order

if TYPE_CHECKING:
    from tamis.encoders.files import EncoderFiles

# Texts with no more tokens than this on average, such as names, also get their edges as terms.
_SHORT_TEXT = 3
_MOST_SPARE = 2**26


@dataclass(frozen=True)
class Counts:
    """How often each term occurs in each row. Terms are numbered as they first appear."""

    rows: CSRMatrix
    terms: strings.Strings
    lengths: Bytes
    """Each term's number of tokens."""


@dataclass(frozen=True)
class Corpus:
    """Counted documents. Training overwrites the counts and empties `fields`, so that the largest
    arrays never exist twice; `take` makes the copy that each fold needs."""

    settings: FeatureSettings
    fields: dict[Field, Counts]
    fingerprints: UInt64s
    """Equal for rows with the same text, whatever its case and spacing."""
    encoder: EncoderFiles | None = None
    vectors: Float32s | None = None
    """Each row's meaning, by `encoder`."""
    unlabelled_vectors: Float32s | None = None
    """The vectors of other rows, which have no label."""
    language_coverage: float = 1.0
    """From 0 to 1: how well `encoder` knows the language."""
    notes: tuple[str, ...] = ()
    """What the user should be told about `encoder`."""
    cls_vectors: bool = False
    """Whether the second half of each vector is the state of the text's first token."""
    documents: Documents | None = None
    """The texts themselves, if `encoder` is to be fine-tuned on them."""
    unlabelled_documents: Documents | None = None
    """The unlabelled rows that were offered."""
    n_unlabelled: int = 0
    """How many of those were counted. They follow the labelled rows, in every `take`."""
    copies: int = 0
    """How many copies follow each labelled row. They have no fingerprints, and `take` brings them
    along, so no split can part them from their row or score them."""

    originals: UInt64s | None = None
    """For each row, the fingerprint of the first that it nearly repeats, where that was sought."""

    @property
    def sources(self) -> UInt64s:
        """Equal for rows that a fit must treat as one."""
        return self.fingerprints if self.originals is None else self.originals

    @property
    def named_fields(self) -> list[Field]:
        return [field for field in self.fields if field.is_named]

    def take(self, indices: Array) -> Corpus:
        each = 1 + self.copies
        own = (np.asarray(indices)[:, None] * each + np.arange(each)).ravel()
        counted = np.append(own, self.fingerprints.size * each + np.arange(self.n_unlabelled))
        fields = {f: replace(c, rows=c.rows.take(counted)) for f, c in self.fields.items()}
        vectors = None if self.vectors is None else self.vectors[own]
        rows: Any = {
            "vectors": vectors,
            "documents": self.documents and take_documents(self.documents, own),
        }
        rows["originals"] = None if self.originals is None else self.originals[indices]
        return replace(self, fields=fields, fingerprints=self.fingerprints[indices], **rows)


def count_corpus(
    documents: Documents, fields: Sequence[Field], settings: FeatureSettings, threads: int | None
) -> Corpus:
    pieces = split_into_chunks(documents)

    def count(field: Field) -> tuple[Counts, UInt64s]:
        def terms(piece: Documents) -> Ngrams:
            return extract_terms(piece[field.column], field.kind, settings)

        # Users' functions need not be safe to call from several threads.
        return merge_counts(
            map_in_order(terms, pieces, 1 if field.kind == "custom" else threads), len(pieces)
        )

    counted, prints = {}, {}
    for field in fields:
        counted[field], prints[field] = count(field)
        if field.kind != "text":
            continue
        if settings.keep_case:
            prints[field] = _hashes(documents, field, settings, threads)
        if _is_short(counted[field]) if settings.edges is None else settings.edges:
            edges = Field(field.column, "edges")
            counted[edges], _ = count(edges)
        if settings.patterns or settings.functions:
            custom = Field(field.column, "custom")
            counted[custom], _ = count(custom)
    return Corpus(settings, counted, combine_fingerprints(prints))


def fingerprint_rows(
    documents: Documents, fields: Sequence[Field], settings: FeatureSettings, threads: int | None
) -> UInt64s:
    """The fingerprints that `count_corpus` would give, without the counts."""
    return combine_fingerprints(
        {field: _hashes(documents, field, settings, threads) for field in fields}
    )


def _hashes(
    documents: Documents, field: Field, settings: FeatureSettings, threads: int | None
) -> UInt64s:
    folded = replace(settings, keep_case=False) if field.kind == "text" else settings

    def hashes(piece: Documents) -> UInt64s:
        return extract_terms(piece[field.column], field.kind, folded).fingerprints()

    return map_chunks(hashes, documents, threads)


def merge_counts(parts: Iterable[Ngrams], count: int) -> tuple[Counts, UInt64s]:
    """Number the n-grams of `count` consecutive runs of rows. Also hashes each row's terms."""
    index = HashIndex()
    sizes, columns, counts, text, text_sizes, lengths, prints = (_Pile(count) for _ in range(7))
    for ngrams in parts:
        numbers, new = index.add(ngrams.keys)
        terms = ngrams.to_strings(new)
        sizes.add(np.diff(ngrams.offsets))
        columns.add(numbers)
        counts.add(ngrams.counts)
        text.add(terms.data[: terms.offsets[-1]])
        text_sizes.add(np.diff(terms.offsets).astype(np.int32))
        lengths.add(ngrams.lengths[new])
        prints.add(ngrams.fingerprints())
    del index
    text.add(np.full(strings.PADDING, strings.SPACE, np.uint8))
    rows = CSRMatrix(offsets_from_lengths(sizes.whole), columns.whole, counts.whole)
    terms = strings.Strings(text.whole, offsets_from_lengths(text_sizes.whole))
    return Counts(rows, terms, lengths.whole), prints.whole


class _Pile:
    """Parts of about equal size, joined as they come, so that none is ever held twice."""

    def __init__(self, parts: int) -> None:
        self._parts_left = parts
        self.whole: Array = np.empty(0)
        self._room: Array | None = None

    def add(self, part: Array) -> None:
        start, end = self.whole.size, self.whole.size + part.size
        self._parts_left -= 1
        if self._room is None or end > self._room.size:
            # Room that is never filled is never touched, and so takes no memory.
            spare = max(self._parts_left, 0) * part.size * 5 // 4 + start // 2 + strings.PADDING
            self._room = np.empty(end + min(spare, _MOST_SPARE + start), part.dtype)
            self._room[:start] = self.whole
        self._room[start:end] = part
        self.whole = self._room[:end]


def _is_short(counts: Counts) -> bool:
    filled = np.count_nonzero(np.diff(counts.rows.offsets))
    if counts.rows.columns.size > filled * _SHORT_TEXT**2:
        return False
    return bool(np.count_nonzero(counts.lengths[counts.rows.columns] == 1) <= _SHORT_TEXT * filled)


def can_have_duplicates(fields: Iterable[Field]) -> bool:
    """Whether equal rows are one document. Rows that share only categories are not."""
    return any(field.kind != "category" for field in fields)


def combine_fingerprints(prints: dict[Field, UInt64s]) -> UInt64s:
    """Rows are duplicates when their texts are; rows with no text, when all the rest is."""
    text, rest = np.zeros((2, len(next(iter(prints.values())))), np.uint64)
    if not can_have_duplicates(prints):
        return np.arange(text.size, dtype=np.uint64)
    for place, (field, hashes) in enumerate(prints.items()):
        total = text if field.kind == "text" else rest
        total += hashes * np.uint64(2 * place + 1)
    return np.where(text != 0, text, rest)
