"""Mark the tokens that a selection of shared spans covers.

Each function takes the spans of every kind, and for each kind a mask over its occurrences.
"""

import numpy as np

from tamis.features.shared_spans import Spans
from tamis.native.arrays import Bools, Int32s, Int64s, Out
from tamis.native.kernels import kernel


def max_row_counts(n_tokens: int, span_sets: list[Spans], masks: list[Bools]) -> Int32s:
    """For each token, return the largest row count among the selected spans that contain it."""
    max_counts = np.zeros(n_tokens, np.int32)
    for spans, mask in zip(span_sets, masks, strict=True):
        _update_max_counts(
            spans.starts, spans.stops, spans.span_ids, spans.row_counts, mask, max_counts
        )
    return max_counts


def covered_tokens(n_tokens: int, span_sets: list[Spans], masks: list[Bools]) -> Bools:
    """Mark the tokens that are in a selected span.

    A shingle that overlaps a commoner span is skipped, since it reaches out of that boilerplate
    into the row's own message.
    """
    max_counts = max_row_counts(n_tokens, span_sets, masks)
    is_covered = np.zeros(n_tokens, bool)
    for spans, mask in zip(span_sets, masks, strict=True):
        occurrences = spans.starts, spans.stops, spans.span_ids, spans.row_counts, mask
        _mark_covered(*occurrences, spans.shingle_size, max_counts, is_covered)
    return is_covered


@kernel
def _update_max_counts(
    starts: Int64s,
    stops: Int64s,
    span_ids: Int32s,
    row_counts: Int32s,
    mask: Bools,
    max_counts: Out[Int32s],
) -> None:
    """Raise `max_counts` (tokens,) to the row count of each occurrence in `mask`."""
    for i in range(starts.size):
        row_count = row_counts[span_ids[i]]
        stop = stops[i] if mask[i] else 0
        for token in range(np.uint64(starts[i]), np.uint64(stop)):
            max_counts[token] = max(max_counts[token], row_count)


@kernel
def _mark_covered(
    starts: Int64s,
    stops: Int64s,
    span_ids: Int32s,
    row_counts: Int32s,
    mask: Bools,
    shingle_size: int,
    max_counts: Int32s,
    is_covered: Out[Bools],
) -> None:
    """Set `is_covered` (tokens,) for each occurrence in `mask`.

    Of a run of shingles, only stretches of at least `shingle_size` tokens outside commoner spans
    are marked. A span is commoner if it is in over a ninth more rows.
    """
    for i in range(starts.size):
        count_limit = row_counts[span_ids[i]] * 10 // 9
        stop = stops[i] if mask[i] else 0
        stretch = 0
        for token in range(np.uint64(starts[i]), np.uint64(stop)):
            stretch = 0 if shingle_size and max_counts[token] > count_limit else stretch + 1
            is_covered[token] |= stretch > shingle_size
            if stretch == shingle_size:
                for back in range(np.uint64(shingle_size)):
                    is_covered[token - back] = True
