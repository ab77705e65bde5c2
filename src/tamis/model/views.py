"""The matrices that members learn from, and the way back from their weights to one table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tamis.features.counts import Corpus, gather
from tamis.features.settings import FeatureSettings, Field
from tamis.features.strings import Strings
from tamis.features.terms import spelling_of
from tamis.features.vocabulary import Lexicon, Vocabulary, learn_lexicon, learn_vocabulary
from tamis.model.linear import FieldWeights, Spelling
from tamis.native.arrays import Bools, Float32s, Int64s
from tamis.native.sparse import Rows, from_scipy, side_by_side

_WORDS_AT_ONCE = 10_000


class View(NamedTuple):
    rows: Rows
    width: int


@dataclass(frozen=True)
class _Characters:
    lexicon: Lexicon
    words: Int64s
    """The terms that are single words."""
    spellings: Rows
    """(words, n-grams): how often each character n-gram occurs in each word."""
    scale: float


@dataclass(frozen=True)
class _Part:
    field: Field
    vocabulary: Vocabulary
    scale: float
    characters: _Characters | None


class Views:
    """`terms` holds every field's terms side by side; `characters`, the n-grams within words.

    A row's character n-grams are the sum of those of its words, each at the word's value. The
    view is then linear in the terms, so its weights fold into theirs, and a known word costs one
    look-up to predict however long it is.
    """

    def __init__(self, corpus: Corpus, outputs: int) -> None:
        self._parts: list[_Part] = []
        matrices: dict[str, list[View]] = {"terms": [], "characters": []}
        texts = sum(field.kind == "text" for field in corpus.fields)
        scale = len(corpus.fields) ** -0.5
        for field in list(corpus.fields):
            vocabulary, rows, lengths = learn_vocabulary(
                corpus.fields.pop(field), corpus.settings, outputs
            )
            terms = vocabulary.lexicon.terms
            characters = None
            if corpus.settings.char_ngrams and field.kind == "text":
                characters, view = _spell(
                    rows, terms, lengths == 1, corpus.settings, outputs, texts**-0.5
                )
                matrices["characters"].append(view)
            if scale != 1:
                np.multiply(rows.values, scale, out=rows.values)
            matrices["terms"].append(View(rows, terms.size))
            self._parts.append(_Part(field, vocabulary, scale, characters))
        self.matrices = {
            name: View(side_by_side(*zip(*views, strict=True)), sum(view.width for view in views))
            for name, views in matrices.items()
            if sum(view.width for view in views)
        }

    def fold(self, weights: dict[str, Float32s]) -> Iterator[FieldWeights]:
        """Each field's table, given the blended weights (width, outputs) of each view."""
        term = gram = 0
        for part in self._parts:
            table = weights["terms"][term : term + part.vocabulary.scales.size]
            term += len(table)
            if part.scale != 1:
                table *= np.float32(part.scale)
            spelling = None
            if part.characters is not None and "characters" in weights:
                grams = weights["characters"][gram : gram + part.characters.lexicon.terms.size]
                gram += len(grams)
                grams *= np.float32(part.characters.scale)
                table[part.characters.words] += part.characters.spellings.times(grams)
                spelling = Spelling(part.characters.lexicon, grams)
            yield FieldWeights(part.field, part.vocabulary, table, spelling)


def _spell(
    rows: Rows, terms: Strings, is_word: Bools, settings: FeatureSettings, outputs: int, size: float
) -> tuple[_Characters, View]:
    """The character view of one field, scaled so that its rows have root-mean-square `size`."""
    words = is_word.nonzero()[0]
    runs = np.array_split(words, words.size // _WORDS_AT_ONCE + 1)
    counts, _ = gather((spelling_of(terms.take(run), settings) for run in runs), len(runs))
    lexicon, spellings = learn_lexicon(counts, outputs)
    width = lexicon.terms.size
    grams = from_scipy(rows.with_columns(is_word).to_scipy(words.size) @ spellings.to_scipy(width))
    squares = np.einsum("i,i", grams.values, grams.values, dtype=np.float64)
    scale = size * float(np.sqrt(rows.height / squares)) if squares else 1.0
    np.multiply(grams.values, scale, out=grams.values)
    return _Characters(lexicon, words, spellings, scale), View(grams, width)
