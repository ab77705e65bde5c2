"""A model's words as fastText lists them: commonest first, each with its number of occurrences."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tamis.fasttext.lines import EOS
from tamis.features.counts import Counts
from tamis.features.ngrams import hash_strings
from tamis.model.fitted import FittedModel
from tamis.native.arrays import Bools, Float32s, Int32s, Int64s, Out, UInt64s
from tamis.native.kernels import kernel

_MAX_OCCURRENCES = 2**32 - 1


class Dictionary(NamedTuple):
    """fastText's word list."""

    ids: dict[str, int]
    """Each word's index in the list. The keys are in list order."""
    counts: Int64s


def build_dictionary(model: FittedModel) -> Dictionary:
    """List the readable words of a fitted model, with their counts.

    Only `train_supervised` records occurrences. For other models, a word's count is the number of
    training rows that have it.
    """
    field_model = model.scorer.fields[0]
    kind = field_model.field.kind
    vocabulary = field_model.vocabulary
    lexicon = vocabulary.lexicon
    columns = np.flatnonzero(lexicon.readable_mask() & ~vocabulary.phrase_mask(kind))
    counts = lexicon.occurrences
    if counts is None:
        counts = vocabulary.frequencies(kind)
    # Each term starts with a space.
    words = [term[1:] for term in lexicon.terms.take(columns).to_list()]
    entries = list(zip(words, counts[columns].astype(np.int64).tolist(), strict=True))
    if n_lines := model.label_source.lines:
        entries.append((EOS, n_lines))
    entries.sort(key=lambda entry: (-entry[1], entry[0]))
    ids = {word: index for index, (word, _) in enumerate(entries)}
    return Dictionary(ids, np.array([count for _, count in entries], np.int64))


def count_words(counts: Counts, row_mask: Bools) -> tuple[UInt64s, Int64s]:
    """Return the hash of each word, and how often it occurs in the rows of `row_mask`."""
    totals = np.zeros(counts.terms.size, np.int64)
    _sum_counts(counts.rows.offsets, counts.rows.columns, counts.rows.values, row_mask, totals)
    words = np.flatnonzero(counts.lengths == 1)
    return hash_strings(counts.terms.take(words)), totals[words]


def with_word_counts(model: FittedModel, keys: UInt64s, totals: Int64s) -> FittedModel:
    """Return the model with the result of `count_words` in its lexicon, where it is saved."""
    scorer: Any = model.scorer
    field_model, *other_fields = scorer.fields
    lexicon = field_model.vocabulary.lexicon
    columns = lexicon.index.find(keys)
    is_known = columns >= 0
    known_totals = totals[is_known].clip(0, _MAX_OCCURRENCES).astype(np.uint32)
    occurrences = np.zeros(lexicon.terms.size, np.uint32)
    # A rare word can collide with the 32-bit hash of a common one, which then keeps the column.
    np.maximum.at(occurrences, columns[is_known], known_totals)
    lexicon = replace(lexicon, given_hashes=lexicon.hashes, occurrences=occurrences)
    field_model = replace(field_model, vocabulary=replace(field_model.vocabulary, lexicon=lexicon))
    return replace(model, scorer=replace(scorer, fields=(field_model, *other_fields)))


@kernel
def _sum_counts(
    offsets: Int64s, columns: Int32s, counts: Float32s, row_mask: Bools, totals: Out[Int64s]
) -> None:
    """totals[j] += counts[i, j] over the rows i in `row_mask`. `totals` is (columns,)."""
    for row in range(row_mask.size):
        if row_mask[row]:
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                totals[np.uint32(columns[entry])] += np.int64(counts[entry])
