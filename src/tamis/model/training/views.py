"""The matrices that members learn from, and the way back from their weights to one table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tamis.features.counts import Corpus, merge_counts
from tamis.features.document_frequency import corpus_source_ids
from tamis.features.settings import FeatureSettings
from tamis.features.strings import Strings
from tamis.features.terms import extract_char_ngrams
from tamis.features.vocabulary import Lexicon, learn_lexicon, learn_vocabulary
from tamis.model.feature_layout import FieldColumns, Layout
from tamis.model.linear import FieldWeights, Spelling
from tamis.model.targets import Targets
from tamis.model.training.field_weights import field_weights
from tamis.native.arrays import Bools, Float32s, Int64s, UInt64s
from tamis.native.sparse import CSRMatrix, from_scipy, hstack

_WORDS_AT_ONCE = 10_000


class View(NamedTuple):
    rows: CSRMatrix
    width: int


def concat_views(views: list[View]) -> View:
    """One view with the columns of all, in order."""
    rows, widths = zip(*views, strict=True)
    return View(hstack(rows, widths), sum(widths))


class _Spellings(NamedTuple):
    words: Int64s
    """The terms that are single words."""
    rows: CSRMatrix
    """(words, n-grams): how often each character n-gram occurs in each word."""


class Views:
    """`terms` holds every field's terms side by side; `characters`, the n-grams within words.

    A row's character n-grams are the sum of those of its words, each at the word's value. The
    view is then linear in the terms, so its weights fold into theirs, and a known word costs one
    look-up to predict however long it is.
    """

    def __init__(
        self,
        corpus: Corpus,
        most: int,
        *,
        joined: bool,
        forgetful: bool = False,
        targets: Targets | None = None,
    ) -> None:
        """A field keeps its `most` commonest terms. If `joined`, `terms` holds both views.

        If `forgetful`, a short text's term from a single row acts only through its characters.
        With `targets`, side fields get the weight that those earn them. Else all weigh the same.
        """
        parts, self._spellings = [], {}
        sources = corpus_source_ids(corpus)
        matrices: dict[str, list[View]] = {"terms": [], "characters": []}
        short = {field.column for field in corpus.fields if field.kind == "edges"}
        settings = corpus.settings
        learnt = {
            field: learn_vocabulary(corpus.fields.pop(field), settings, most, sources)
            for field in list(corpus.fields)
        }
        weights = dict.fromkeys(learnt, 1.0)
        if targets is not None:
            labelled = np.arange(len(targets.codes)) * (1 + corpus.copies)
            weights = field_weights(
                {field: rows for field, (_, rows, _) in learnt.items()}, labelled, targets
            )
        total = sum(weights.values())
        texts = sum(weight for field, weight in weights.items() if field.kind == "text")
        for field, weight in weights.items():
            vocabulary, rows, lengths = learnt.pop(field)
            scale = (total / weight) ** -0.5
            terms, part = vocabulary.lexicon.terms, FieldColumns(field, vocabulary, scale)
            if settings.char_ngrams and field.kind == "text":
                grams, self._spellings[field], view = _spell(
                    rows, terms, lengths == 1, settings, most, sources
                )
                gram_scale = _rescale(view.rows, (texts / weight) ** -0.5)
                part = replace(part, grams=grams, gram_scale=gram_scale)
                matrices["characters"].append(view)
                if forgetful and field.column in short:
                    rows.values[np.bincount(rows.columns)[rows.columns] == 1] = 0
            if scale != 1:
                np.multiply(rows.values, scale, out=rows.values)
            matrices["terms"].append(View(rows, terms.size))
            parts.append(part)
        if joined:
            matrices["terms"] += matrices.pop("characters")
        self.layout = Layout(settings, tuple(parts))
        self.matrices = {
            name: concat_views(views)
            for name, views in matrices.items()
            if sum(view.width for view in views)
        }

    def parted(self, weights: Float32s) -> dict[str, Float32s]:
        """The weights of each view, given those of both when `joined`."""
        terms = self.layout.starts[len(self.layout.fields)]
        return {"terms": weights[:terms], "characters": weights[terms:]}

    def fold(self, weights: dict[str, Float32s]) -> tuple[FieldWeights, ...]:
        """Each field's table, given the weights (width, outputs) of each view."""
        term = gram = 0
        fields = []
        for part in self.layout.fields:
            table = weights["terms"][term : term + part.vocabulary.scales.size]
            term += len(table)
            if part.scale != 1:
                table *= np.float32(part.scale)
            spelling = None
            if part.grams is not None and "characters" in weights:
                grams = weights["characters"][gram : gram + part.grams.terms.size]
                gram += len(grams)
                grams *= np.float32(part.gram_scale)
                words, spellings = self._spellings[part.field]
                table[words] += spellings.matmul(grams)
                spelling = Spelling(part.grams, grams)
            fields.append(FieldWeights(part.field, part.vocabulary, table, spelling))
        return tuple(fields)


def _spell(
    rows: CSRMatrix,
    terms: Strings,
    is_word: Bools,
    settings: FeatureSettings,
    most: int,
    sources: UInt64s,
) -> tuple[Lexicon, _Spellings, View]:
    """The character n-grams of one field, those of each word, and those of each row."""
    words = is_word.nonzero()[0]
    runs = np.array_split(words, words.size // _WORDS_AT_ONCE + 1)
    counts, _ = merge_counts(
        (extract_char_ngrams(terms.take(run), settings) for run in runs), len(runs)
    )
    rows = rows.select_columns(is_word)
    lexicon, spellings = learn_lexicon(counts, most, rows, sources)
    width = lexicon.terms.size
    grams = from_scipy(rows.to_scipy(words.size) @ spellings.to_scipy(width))
    return lexicon, _Spellings(words, spellings), View(grams, width)


def _rescale(rows: CSRMatrix, size: float) -> float:
    """Give the rows a root-mean-square length of `size`, and return the factor."""
    squares = np.einsum("i,i", rows.values, rows.values, dtype=np.float64)
    scale = size * float(np.sqrt(rows.height / squares)) if squares else 1.0
    np.multiply(rows.values, scale, out=rows.values)
    return scale
