"""Remove boilerplate, such as greetings, signatures and footers, before texts are compared.

Boilerplate is a span of tokens that many rows share although each has a message of its own. A text
that is repeated with small edits also has spans that many rows share, but those rows say nothing
else, so it stays.
"""

from typing import NamedTuple

import numpy as np

from tamis.data.folds import group_duplicates
from tamis.features.hashed_tokens import LINE_END, LINK, STOP, WORD, Words, mixed
from tamis.features.shared_spans import Spans, shared_spans, shared_tokens
from tamis.native.arrays import Bools, Bytes, Int32s, Int64s, Matrix, Out, UInt64s
from tamis.native.kernels import inline, kernel

_MANY_ROWS, _MANY_OF_FEW_ROWS = 5, 3
# This many new words in a row are a message. Fewer within a clause are an edit, or a field.
_MESSAGE = 3
_NO_MESSAGE, _SHORT_MESSAGE, _LONG_MESSAGE = 0, 1, 2
# In a row with more tokens than this, a greeting or a short signature hardly changes a similarity.
_LONG_ROW = 100
_NEGLIGIBLE_SHARE = 0.15
_TOKENS_SAMPLED = 100_000
# A row with more sets of typical rows than this keeps its last result, so that time stays linear.
_MOST_COMPARISONS = 4
_FILTER_BYTES = 8
"""For each token of a row."""


class _Votes(NamedTuple):
    """For each occurrence of a span, which of the span's rows have a message."""

    own: Bools
    """This row has a long one."""
    by_many: Bools
    """Many rows have a long one."""
    by_a_quarter: Bools
    """A quarter of the rows have one, long or short."""


def remove_boilerplate(words: Words) -> Words:
    """No row is left without a word, if it had one."""
    examined, places = words.take(_rows_to_examine(words))
    dropped = places[_boilerplate(examined)]
    return words.without(dropped) if dropped.size else words


def _rows_to_examine(words: Words) -> Int64s:
    """Those that are short or largely shared, and a sample of the others to compare them with."""
    sizes = np.diff(words.offsets)
    sampled = np.random.default_rng(0).random(sizes.size) * words.flags.size < _TOKENS_SAMPLED
    chosen = sampled | (sizes <= _LONG_ROW)
    if not chosen.all():
        chosen |= shared_tokens(words, _MANY_ROWS) >= _NEGLIGIBLE_SHARE * sizes
    return chosen.nonzero()[0]


def _boilerplate(words: Words) -> Bools:
    # Exact copies count as one row, however many there are.
    groups, firsts = group_duplicates(words.fingerprints())
    many = max(min(_MANY_ROWS, firsts.size), _MANY_OF_FEW_ROWS)
    kinds = [spans for spans in shared_spans(words, np.sort(firsts), many) if spans.rows.size]
    if not kinds:
        return np.zeros(words.flags.size, bool)
    vocabulary = _vocabulary(words, kinds)

    # The rows of a repeated text differ in their footers, and those of a footer in their repeated
    # texts. So footers are first told by messages that no other rows have, and then overlooked.
    shared = _covered(words, kinds, [np.ones(spans.rows.size, bool) for spans in kinds])
    first = [_votes(words, spans, vocabulary, shared, many) for spans in kinds]
    overlooked = _covered(words, kinds, [votes.by_many | votes.by_a_quarter for votes in first])
    second = [_votes(words, spans, vocabulary, overlooked, many) for spans in kinds]
    # Where few of a span's rows have a message, the others are a repeated text.
    chosen = [votes.by_a_quarter | (votes.by_many & votes.own) for votes in second]
    dropped, peaks = _covered(words, kinds, chosen), _peaks(words, kinds, chosen)
    surest = _covered(words, kinds, [votes.by_a_quarter for votes in first])
    _settle_rows(words.flags, words.offsets, firsts[groups], surest, peaks, dropped)
    return dropped


def _vocabulary(words: Words, kinds: list[Spans]) -> Bytes:
    """For each typical row, a Bloom filter with one hash of its words and word pairs."""
    rows = np.unique(np.concatenate([spans.typical[spans.sharing > 0].ravel() for spans in kinds]))
    bits = np.zeros(_FILTER_BYTES * (words.flags.size + 1), np.uint8)
    _add_rows(words.hashes, words.offsets, rows, bits)
    return bits


def _votes(words: Words, spans: Spans, vocabulary: Bytes, overlooked: Bools, many: int) -> _Votes:
    messages = np.empty(spans.rows.size, np.uint8)
    _compare(*words, overlooked, vocabulary, spans.rows, spans.numbers, spans.typical, messages)
    counts = np.zeros((spans.sharing.size, _LONG_MESSAGE + 1), np.int32)
    _count_rows(spans.rows, spans.numbers, messages, counts, np.full(spans.sharing.size, -1))
    long = counts[:, _LONG_MESSAGE]
    either = long + counts[:, _SHORT_MESSAGE]
    by_a_quarter = (4 * either >= spans.sharing) & (either >= max(many - 1, _MANY_OF_FEW_ROWS))
    own = messages == _LONG_MESSAGE
    return _Votes(own, (long >= many)[spans.numbers], by_a_quarter[spans.numbers])


def _peaks(words: Words, kinds: list[Spans], chosen: list[Bools]) -> Int32s:
    """For each token, the most rows that share one of the chosen spans over it."""
    peaks = np.zeros(words.flags.size, np.int32)
    for spans, some in zip(kinds, chosen, strict=True):
        _raise_peaks(spans.starts, spans.stops, spans.numbers, spans.sharing, some, peaks)
    return peaks


def _covered(words: Words, kinds: list[Spans], chosen: list[Bools]) -> Bools:
    peaks, covered = _peaks(words, kinds, chosen), np.zeros(words.flags.size, bool)
    for spans, some in zip(kinds, chosen, strict=True):
        occurrences = spans.starts, spans.stops, spans.numbers, spans.sharing, some
        _cover(*occurrences, spans.shingle, peaks, covered)
    return covered


@inline
def _pair(hashes: UInt64s, start: int, stop: int, at: int) -> np.uint64:
    """The key of the pair of tokens that ends at `at`. The row's edges count as tokens."""
    before = hashes[at - 1] if at > start else np.uint64(0)
    return mixed(before, hashes[at] if at < stop else np.uint64(0))


@inline
def _place(offsets: Int64s, row: int, key: np.uint64) -> tuple[int, int]:
    """The byte and the bit that say whether a row has a key."""
    size = 8 * _FILTER_BYTES * (offsets[row + 1] - offsets[row])
    bit = np.int64(key >> np.uint64(32)) * size >> 32
    return int(_FILTER_BYTES * offsets[row] + (bit >> 3)), int(bit & 7)


@kernel
def _add_rows(hashes: UInt64s, offsets: Int64s, rows: Int64s, bits: Out[Bytes]) -> None:
    for row in rows:
        start, stop = offsets[row], offsets[row + 1]
        for at in range(start, stop + 1):
            for key in (_pair(hashes, start, stop, at), hashes[min(at, stop - 1)]):
                byte, bit = _place(offsets, row, key)
                bits[byte] |= 1 << bit


@inline
def _is_usual(bits: Bytes, offsets: Int64s, typical: tuple[int, int, int], key: np.uint64) -> bool:
    """Whether two of three typical rows have a key."""
    count = 0
    for row in typical:
        byte, bit = _place(offsets, row, key)
        count += bits[byte] >> bit & 1
    return count >= 2


@inline
def _message(
    hashes: UInt64s,
    flags: Bytes,
    offsets: Int64s,
    overlooked: Bools,
    bits: Bytes,
    typical: tuple[int, int, int],
    row: int,
) -> int:
    """A long message is `_MESSAGE` unusual words with no usual pair between them. A short one is an
    unusual word that opens a clause or ends the row, as some edits do too."""
    start, stop = offsets[row], offsets[row + 1]
    run, opening, found = 0, True, _NO_MESSAGE
    for at in range(start, stop):
        if overlooked[at]:
            run, opening = 0, False
        elif flags[at] & WORD:
            if not _is_usual(bits, offsets, typical, hashes[at]):
                run += 1
                if run >= _MESSAGE:
                    return _LONG_MESSAGE
                linked = at > start and flags[at - 1] & LINK != 0
                if (opening or at == stop - 1) and not linked:
                    found = _SHORT_MESSAGE
            elif _is_usual(bits, offsets, typical, _pair(hashes, start, stop, at + 1)):
                run = 0
            opening = False
        if flags[at] & LINE_END:
            run = 0
        if flags[at] & (STOP | LINE_END):
            opening = True
    return found


@kernel
def _compare(
    hashes: UInt64s,
    flags: Bytes,
    offsets: Int64s,
    overlooked: Bools,
    bits: Bytes,
    rows: Int64s,
    numbers: Int32s,
    typical: Matrix[Int64s],
    messages: Out[Bytes],
) -> None:
    """Compare the row of each occurrence with the typical rows of its span."""
    compared, comparisons, found = (-1, -1, -1), 0, _NO_MESSAGE
    for at in range(rows.size):
        row, span = rows[at], numbers[at]
        if at and rows[at - 1] != row:
            compared, comparisons = (-1, -1, -1), 0
        others = typical[span, 0], typical[span, 1], typical[span, 2]
        if others != compared and comparisons < _MOST_COMPARISONS:
            found = _message(hashes, flags, offsets, overlooked, bits, others, row)
            compared, comparisons = others, comparisons + 1
        messages[at] = found


@kernel
def _count_rows(
    rows: Int64s, numbers: Int32s, messages: Bytes, counts: Out[Matrix[Int32s]], last: Out[Int64s]
) -> None:
    """For each span and kind of message, the rows that have both."""
    for at in range(rows.size):
        counts[numbers[at], messages[at]] += last[numbers[at]] != rows[at]
        last[numbers[at]] = rows[at]


@kernel
def _raise_peaks(
    starts: Int64s,
    stops: Int64s,
    numbers: Int32s,
    sharing: Int32s,
    chosen: Bools,
    peaks: Out[Int32s],
) -> None:
    for one in range(starts.size):
        rows = sharing[numbers[one]]
        for at in range(np.uint64(starts[one]), np.uint64(stops[one] if chosen[one] else 0)):
            peaks[at] = max(peaks[at], rows)


@kernel
def _cover(
    starts: Int64s,
    stops: Int64s,
    numbers: Int32s,
    sharing: Int32s,
    chosen: Bools,
    shingle: int,
    peaks: Int32s,
    covered: Out[Bools],
) -> None:
    """A shingle that overlaps commoner boilerplate is passed over: it reaches into a message."""
    for one in range(starts.size):
        run, highest = 0, sharing[numbers[one]] * 10 // 9
        for at in range(np.uint64(starts[one]), np.uint64(stops[one] if chosen[one] else 0)):
            run = 0 if shingle and peaks[at] > highest else run + 1
            covered[at] |= run > shingle
            if run == shingle:
                for back in range(np.uint64(shingle)):
                    covered[at - back] = True


@inline
def _drop_fields(flags: Bytes, start: int, stop: int, shortest: int, dropped: Bools) -> None:
    """Drop each stretch of under `shortest` words, such as a ticket number or a signer's name,
    that lies between boilerplate, or on lines of its own before or after it, or has no word."""
    opening, run = start, 0
    for at in range(start, stop + 1):
        if at < stop and not dropped[at]:
            run += flags[at] & WORD
            continue
        if opening == start:
            apart = start < at < stop and flags[at - 1] & LINE_END != 0
        else:
            apart = at < stop or flags[opening - 1] & LINE_END != 0
        if run < shortest and (apart or not run):
            for place in range(opening, at):
                dropped[place] = True
        opening, run = at + 1, 0


@inline
def _most_words(flags: Bytes, start: int, stop: int, dropped: Bools) -> int:
    """The words of the longest stretch that is not dropped."""
    most = run = 0
    for at in range(np.uint64(start), np.uint64(stop)):
        run = 0 if dropped[at] else run + (flags[at] & WORD)
        most = max(most, run)
    return most


@kernel
def _settle_rows(
    flags: Bytes,
    offsets: Int64s,
    originals: Int64s,
    surest: Bools,
    peaks: Int32s,
    dropped: Out[Bools],
) -> None:
    """Give back what a row cannot do without, drop the fields of templates, and treat copies alike.

    If only an edit would be left, the row loses just the `surest` boilerplate. If nothing would be
    left, it keeps its least common spans.
    """
    for row in range(originals.size):
        start, stop = offsets[row], offsets[row + 1]
        if originals[row] != row:
            for at in range(start, stop):
                dropped[at] = dropped[at - start + offsets[originals[row]]]
            continue
        most = _most_words(flags, start, stop, dropped)
        if 0 < most < _MESSAGE:
            for at in range(start, stop):
                dropped[at] &= surest[at]
            most = _most_words(flags, start, stop, dropped)
        if most:
            _drop_fields(flags, start, stop, min(_MESSAGE, most), dropped)
            continue
        least = originals.size
        for at in range(start, stop):
            least = min(least, peaks[at]) if flags[at] & WORD else least
        for at in range(start, stop):
            dropped[at] &= peaks[at] > 2 * least
