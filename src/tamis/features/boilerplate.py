"""Remove boilerplate, such as greetings, signatures and footers, before texts are compared.

Boilerplate is a span of tokens that many rows share although each has a message of its own. A text
that is repeated with small edits also has spans that many rows share, but those rows say nothing
else, so it stays.

`shared_spans` finds the candidates, `span_votes` tests their rows for messages, and `span_coverage`
turns spans into tokens. This module decides which tokens each row loses.
"""

import numpy as np

from tamis.data.folds import group_duplicates
from tamis.features.hashed_tokens import LINE_END, WORD, HashedTokens
from tamis.features.shared_spans import estimate_shared_tokens, find_shared_spans
from tamis.features.span_coverage import covered_tokens, max_row_counts
from tamis.features.span_votes import MIN_MESSAGE_WORDS, MIN_VOTES, build_bloom_filters, count_votes
from tamis.native.arrays import Bools, Bytes, Int32s, Int64s, Out
from tamis.native.kernels import inline, kernel

# A span must be in this many distinct rows, or in all of them if there are fewer.
_MIN_ROWS = 5
# In a row with more tokens than this, a greeting or a short signature hardly changes a similarity.
_MAX_SHORT_ROW_TOKENS = 100
# A longer row is examined if about this share of its tokens is in shared shingles.
_MIN_SHARED_FRACTION = 0.15
_SAMPLE_TOKENS = 100_000


def remove_boilerplate(tokens: HashedTokens) -> HashedTokens:
    """Return the rows without their boilerplate. A row that had a word keeps at least one."""
    examined, positions = tokens.take(_select_rows_to_examine(tokens))
    to_delete = positions[_mark_boilerplate(examined)]
    return tokens.delete(to_delete) if to_delete.size else tokens


def _select_rows_to_examine(tokens: HashedTokens) -> Int64s:
    """Select the rows that are short or largely shared, and a sample of others to compare with."""
    lengths = np.diff(tokens.offsets)
    in_sample = np.random.default_rng(0).random(lengths.size) * tokens.flags.size < _SAMPLE_TOKENS
    is_selected = in_sample | (lengths <= _MAX_SHORT_ROW_TOKENS)
    if not is_selected.all():
        is_selected |= estimate_shared_tokens(tokens, _MIN_ROWS) >= _MIN_SHARED_FRACTION * lengths
    return is_selected.nonzero()[0]


def _mark_boilerplate(tokens: HashedTokens) -> Bools:
    """Mark the tokens to remove, in two rounds of votes.

    One round is not enough, because copies of a text can differ in their footers, which then look
    like messages. So the first round counts only messages outside all shared spans, which finds the
    footers. The second round ignores only those.
    """
    n_tokens = tokens.flags.size
    # Exact copies count as one row, however many there are.
    groups, first_rows = group_duplicates(tokens.fingerprints())
    min_rows = max(min(_MIN_ROWS, first_rows.size), MIN_VOTES)
    candidates = find_shared_spans(tokens, np.sort(first_rows), min_rows)
    span_sets = [spans for spans in candidates if spans.rows.size]
    if not span_sets:
        return np.zeros(n_tokens, bool)
    filters = build_bloom_filters(tokens, span_sets)

    def cover(masks: list[Bools]) -> Bools:
        return covered_tokens(n_tokens, span_sets, masks)

    is_shared = cover([np.ones(spans.rows.size, bool) for spans in span_sets])
    first_round = [count_votes(tokens, spans, filters, is_shared, min_rows) for spans in span_sets]
    is_likely = cover([votes.many_rows | votes.quarter_of_rows for votes in first_round])
    is_certain = cover([votes.quarter_of_rows for votes in first_round])

    second_round = [count_votes(tokens, spans, filters, is_likely, min_rows) for spans in span_sets]
    # If only a few of a span's rows have a message, the others are a repeated text and keep it.
    masks = [votes.quarter_of_rows | (votes.many_rows & votes.this_row) for votes in second_round]
    is_dropped = cover(masks)
    max_counts = max_row_counts(n_tokens, span_sets, masks)
    _adjust_rows(
        tokens.flags, tokens.offsets, first_rows[groups], is_certain, max_counts, is_dropped
    )
    return is_dropped


@inline
def _drop_template_fields(
    flags: Bytes, start: int, stop: int, min_words: int, is_dropped: Bools
) -> None:
    """Drop a row's leftovers, such as a ticket number or the name in a signature.

    A leftover is a kept stretch of under `min_words` words that lies between boilerplate, is on
    lines of its own before or after boilerplate, or has no word at all.
    """
    stretch_start = start
    n_words = 0
    for token in range(start, stop + 1):
        if token < stop and not is_dropped[token]:
            n_words += flags[token] & WORD
            continue
        if stretch_start == start:
            is_isolated = start < token < stop and (flags[token - 1] & LINE_END) != 0
        else:
            is_isolated = token < stop or (flags[stretch_start - 1] & LINE_END) != 0
        if n_words < min_words and (is_isolated or not n_words):
            for i in range(stretch_start, token):
                is_dropped[i] = True
        stretch_start = token + 1
        n_words = 0


@inline
def _longest_kept_stretch(flags: Bytes, start: int, stop: int, is_dropped: Bools) -> int:
    """Return the number of words in a row's longest stretch of kept tokens."""
    longest = n_words = 0
    for token in range(np.uint64(start), np.uint64(stop)):
        n_words = 0 if is_dropped[token] else n_words + (flags[token] & WORD)
        longest = max(longest, n_words)
    return longest


@kernel
def _adjust_rows(
    flags: Bytes,
    offsets: Int64s,
    originals: Int64s,
    is_certain: Bools,
    max_counts: Int32s,
    is_dropped: Out[Bools],
) -> None:
    """Adjust `is_dropped` (tokens,) row by row, so that each row keeps enough to be compared.

    - An exact copy loses the same tokens as its first occurrence, given in `originals` (rows,).
    - A row that would keep only a word or two loses just the tokens in `is_certain`.
    - A row that would keep no word keeps its least common spans, by `max_counts` (tokens,).
    - Any other row also loses the fields of templates.
    """
    for row in range(originals.size):
        start, stop = offsets[row], offsets[row + 1]
        if originals[row] != row:
            for token in range(start, stop):
                is_dropped[token] = is_dropped[token - start + offsets[originals[row]]]
            continue
        longest = _longest_kept_stretch(flags, start, stop, is_dropped)
        if 0 < longest < MIN_MESSAGE_WORDS:
            for token in range(start, stop):
                is_dropped[token] &= is_certain[token]
            longest = _longest_kept_stretch(flags, start, stop, is_dropped)
        if longest:
            _drop_template_fields(flags, start, stop, min(MIN_MESSAGE_WORDS, longest), is_dropped)
            continue
        min_count = originals.size
        for token in range(start, stop):
            if flags[token] & WORD:
                min_count = min(min_count, max_counts[token])
        for token in range(start, stop):
            is_dropped[token] &= max_counts[token] > 2 * min_count
