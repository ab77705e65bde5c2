"""Test whether the rows that share a span each have a message of their own.

Each row is compared with the span's three reference rows. A word or word pair is *typical* if at
least two of them have it, and a *message* is a stretch of words that are not typical. A row with a
message votes for the span being boilerplate. Rows without one are copies of the same text.
"""

from typing import NamedTuple

import numpy as np

from tamis.features.hashed_tokens import CLAUSE_END, LINE_END, LINK, WORD, HashedTokens, hash_pair
from tamis.features.shared_spans import Spans
from tamis.native.arrays import Bools, Bytes, Int32s, Int64s, Matrix, Out, UInt64s
from tamis.native.kernels import inline, kernel

MIN_MESSAGE_WORDS = 3
"""Fewer new words than this within a clause are an edit, or a field of a template."""
MIN_VOTES = 3
"""No span is boilerplate on the evidence of fewer rows."""

_NO_MESSAGE = 0
_SHORT_MESSAGE = 1
_LONG_MESSAGE = 2
# After so many sets of reference rows, a row keeps its last result, so that the time stays linear.
_MAX_COMPARISONS_PER_ROW = 4
_FILTER_BYTES_PER_TOKEN = 8


class Votes(NamedTuple):
    """For each occurrence of a span, which of the span's rows have a message."""

    this_row: Bools
    """The occurrence's own row has a long message."""
    many_rows: Bools
    """At least `min_rows` rows have a long message."""
    quarter_of_rows: Bools
    """At least a quarter of the rows have a message, long or short."""


def build_bloom_filters(tokens: HashedTokens, span_sets: list[Spans]) -> Bytes:
    """Build a Bloom filter, with one hash function, of each reference row's words and word pairs.

    The filters share one array, in which each row has space in proportion to its length.
    """
    reference_rows = [spans.reference_rows[spans.row_counts > 0].ravel() for spans in span_sets]
    filters = np.zeros(_FILTER_BYTES_PER_TOKEN * (tokens.flags.size + 1), np.uint8)
    _fill_filters(tokens.hashes, tokens.offsets, np.unique(np.concatenate(reference_rows)), filters)
    return filters


def count_votes(
    tokens: HashedTokens, spans: Spans, filters: Bytes, is_ignored: Bools, min_rows: int
) -> Votes:
    """Look for a message in the row of each occurrence, outside the tokens in `is_ignored`."""
    messages = np.empty(spans.rows.size, np.uint8)
    _classify_occurrences(
        *tokens, is_ignored, filters, spans.rows, spans.span_ids, spans.reference_rows, messages
    )
    n_spans = spans.row_counts.size
    counts = np.zeros((n_spans, _LONG_MESSAGE + 1), np.int32)
    _count_messages(spans.rows, spans.span_ids, messages, counts, np.full(n_spans, -1))
    n_long = counts[:, _LONG_MESSAGE]
    n_any = n_long + counts[:, _SHORT_MESSAGE]
    has_quarter = (4 * n_any >= spans.row_counts) & (n_any >= max(min_rows - 1, MIN_VOTES))
    return Votes(
        this_row=messages == _LONG_MESSAGE,
        many_rows=(n_long >= min_rows)[spans.span_ids],
        quarter_of_rows=has_quarter[spans.span_ids],
    )


@inline
def _pair_key(hashes: UInt64s, start: int, stop: int, token: int) -> np.uint64:
    """Hash the pair of tokens that ends at `token`. The row's two ends count as tokens."""
    first = hashes[token - 1] if token > start else np.uint64(0)
    second = hashes[token] if token < stop else np.uint64(0)
    return hash_pair(first, second)


@inline
def _filter_position(offsets: Int64s, row: int, key: np.uint64) -> tuple[int, int]:
    """Return the byte and the bit that record `key` in a row's filter."""
    n_bits = 8 * _FILTER_BYTES_PER_TOKEN * (offsets[row + 1] - offsets[row])
    # Scale the key's high half to the filter's size, which is cheaper than a division.
    bit = (np.int64(key >> np.uint64(32)) * n_bits) >> 32
    return int(_FILTER_BYTES_PER_TOKEN * offsets[row] + (bit >> 3)), int(bit & 7)


@kernel
def _fill_filters(hashes: UInt64s, offsets: Int64s, rows: Int64s, filters: Out[Bytes]) -> None:
    """Set the bit of each token and each pair of tokens of `rows`."""
    for row in rows:
        start, stop = offsets[row], offsets[row + 1]
        for token in range(start, stop + 1):
            for key in (_pair_key(hashes, start, stop, token), hashes[min(token, stop - 1)]):
                byte, bit = _filter_position(offsets, row, key)
                filters[byte] |= 1 << bit


@inline
def _is_typical(
    filters: Bytes, offsets: Int64s, references: tuple[int, int, int], key: np.uint64
) -> bool:
    """Whether at least two of the three reference rows have a key."""
    count = 0
    for row in references:
        byte, bit = _filter_position(offsets, row, key)
        count += (filters[byte] >> bit) & 1
    return count >= 2


@inline
def _classify_row(
    hashes: UInt64s,
    flags: Bytes,
    offsets: Int64s,
    is_ignored: Bools,
    filters: Bytes,
    references: tuple[int, int, int],
    row: int,
) -> int:
    """Return the kind of message that a row has, compared with the reference rows.

    A long message is `MIN_MESSAGE_WORDS` atypical words on one line with no typical pair between
    them. A short one is an atypical word that starts a clause or ends the row, as an edit can too.
    """
    start, stop = offsets[row], offsets[row + 1]
    message = _NO_MESSAGE
    n_atypical = 0
    starts_clause = True
    for token in range(start, stop):
        if is_ignored[token]:
            n_atypical = 0
            starts_clause = False
        elif flags[token] & WORD:
            if not _is_typical(filters, offsets, references, hashes[token]):
                n_atypical += 1
                if n_atypical >= MIN_MESSAGE_WORDS:
                    return _LONG_MESSAGE
                is_in_link = token > start and (flags[token - 1] & LINK) != 0
                if (starts_clause or token == stop - 1) and not is_in_link:
                    message = _SHORT_MESSAGE
            elif _is_typical(
                filters, offsets, references, _pair_key(hashes, start, stop, token + 1)
            ):
                n_atypical = 0
            starts_clause = False
        if flags[token] & LINE_END:
            n_atypical = 0
        if flags[token] & (CLAUSE_END | LINE_END):
            starts_clause = True
    return message


@kernel
def _classify_occurrences(
    hashes: UInt64s,
    flags: Bytes,
    offsets: Int64s,
    is_ignored: Bools,
    filters: Bytes,
    rows: Int64s,
    span_ids: Int32s,
    reference_rows: Matrix[Int64s],
    messages: Out[Bytes],
) -> None:
    """messages[i] = the kind of message in the row of occurrence i, given its span's references.

    Consecutive occurrences with the same row and references share one comparison.
    """
    last_references = (-1, -1, -1)
    n_comparisons = 0
    message = _NO_MESSAGE
    for i in range(rows.size):
        row = rows[i]
        span = span_ids[i]
        if i and rows[i - 1] != row:
            last_references = (-1, -1, -1)
            n_comparisons = 0
        references = reference_rows[span, 0], reference_rows[span, 1], reference_rows[span, 2]
        if references != last_references and n_comparisons < _MAX_COMPARISONS_PER_ROW:
            message = _classify_row(hashes, flags, offsets, is_ignored, filters, references, row)
            last_references = references
            n_comparisons += 1
        messages[i] = message


@kernel
def _count_messages(
    rows: Int64s,
    span_ids: Int32s,
    messages: Bytes,
    counts: Out[Matrix[Int32s]],
    last_rows: Out[Int64s],
) -> None:
    """counts[span, kind] = the number of the span's rows that have that kind of message.

    `last_rows` (spans,) starts as -1, and stops a row that repeats a span from counting twice.
    """
    for i in range(rows.size):
        span = span_ids[i]
        counts[span, messages[i]] += last_rows[span] != rows[i]
        last_rows[span] = rows[i]
