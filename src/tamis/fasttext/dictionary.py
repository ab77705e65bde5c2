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

_MOST_OCCURRENCES = 2**32 - 1


class Dictionary(NamedTuple):
    ids: dict[str, int]
    """Each word's place in the list, in that order."""
    counts: Int64s


def dictionary_of(classifier: FittedModel) -> Dictionary:
    """A model that was not trained on fastText's lines gives the number of rows with each word."""
    part = classifier.scorer.fields[0]
    vocabulary, lexicon = part.vocabulary, part.vocabulary.lexicon
    columns = (lexicon.readable_mask() & ~vocabulary.phrase_mask(part.field.kind)).nonzero()[0]
    counts = lexicon.occurrences
    if counts is None:
        counts = vocabulary.frequencies(part.field.kind)
    # Each term starts with a space.
    words = [term[1:] for term in lexicon.terms.take(columns).to_list()]
    pairs = list(zip(words, counts[columns].astype(np.int64).tolist(), strict=True))
    if lines := classifier.label_source.lines:
        pairs.append((EOS, lines))
    pairs.sort(key=lambda pair: (-pair[1], pair[0]))
    ids = {word: place for place, (word, _) in enumerate(pairs)}
    return Dictionary(ids, np.array([count for _, count in pairs], np.int64))


def count_words(counts: Counts, chosen: Bools) -> tuple[UInt64s, Int64s]:
    """The key of each word, and how often it occurs in the `chosen` rows."""
    totals = np.zeros(counts.terms.size, np.int64)
    _add_counts(counts.rows.offsets, counts.rows.columns, counts.rows.values, chosen, totals)
    words = (counts.lengths == 1).nonzero()[0]
    return hash_strings(counts.terms.take(words)), totals[words]


def keep_counts(classifier: FittedModel, keys: UInt64s, totals: Int64s) -> FittedModel:
    """Put the result of `count_words` into the fitted model, which saves it."""
    model: Any = classifier.scorer
    part, *others = model.fields
    lexicon = part.vocabulary.lexicon
    columns = lexicon.index.find(keys)
    known = columns >= 0
    occurrences = np.zeros(lexicon.terms.size, np.uint32)
    # A rare word can have the short hash of a common one.
    np.maximum.at(
        occurrences, columns[known], totals[known].clip(0, _MOST_OCCURRENCES).astype(np.uint32)
    )
    counted = replace(lexicon, given_hashes=lexicon.hashes, occurrences=occurrences)
    part = replace(part, vocabulary=replace(part.vocabulary, lexicon=counted))
    return replace(classifier, scorer=replace(model, fields=(part, *others)))


@kernel
def _add_counts(
    offsets: Int64s, columns: Int32s, counts: Float32s, chosen: Bools, totals: Out[Int64s]
) -> None:
    for row in range(chosen.size):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + chosen[row]])):
            totals[np.uint32(columns[at])] += np.int64(counts[at])
