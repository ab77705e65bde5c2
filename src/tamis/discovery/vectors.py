"""Texts as unit vectors of few dimensions: by an encoder, or by TF-IDF and an SVD."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from tamis.data.languages import detect_other_languages, load_iso_stop_words
from tamis.encoders.files import EncoderFiles
from tamis.errors import TamisError
from tamis.features.counts import count_corpus
from tamis.features.documents import Documents, map_chunks
from tamis.features.settings import FeatureSettings, Field, english_stop_words
from tamis.features.terms import extract_terms
from tamis.features.vocabulary import Vocabulary, learn_vocabulary
from tamis.learners.projection import learn_projection
from tamis.native.arrays import Float32s, normalise_rows
from tamis.native.sparse import CSRMatrix

Space: TypeAlias = Callable[[pl.Series], Float32s]
"""It is fitted to a sample of the pile, and takes any texts."""

_DIMENSIONS, _WORD_DIMENSIONS, _MOST_TERMS = 128, 96, 50_000
_ROWS_WORTH_PRUNING, _ROWS_AT_ONCE = 200, 20_000
# A text says what it is about in so many characters. A few long ones would take most of the time.
_OPENING = 2_000
# With so many texts in other languages, their stop words would make a cluster of each language.
_LEAST_SHARE = 0.02
_FIELD = Field("text", "text")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def by_meaning(
    sample: pl.Series, encoder: EncoderFiles, threads: int | None, done: Callable[[float], None]
) -> tuple[Space, Float32s]:
    """With the sample's own vectors."""
    from tamis.encoders.encoder import open_encoder

    embed = open_encoder(encoder).embed
    vectors = embed(sample.str.head(_OPENING).to_list(), threads, done)
    # What all documents share tells none from another.
    vectors -= (centre := vectors.mean(axis=0))
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :_DIMENSIONS].copy()

    def space(texts: pl.Series) -> Float32s:
        parts = []
        for start in range(0, max(len(texts), 1), _ROWS_AT_ONCE):
            done(start / max(len(texts), 1))
            some = embed(texts[start : start + _ROWS_AT_ONCE].str.head(_OPENING).to_list(), threads)
            parts.append(normalise_rows((some - centre) @ axes))
        return np.concatenate(parts)

    return space, normalise_rows(vectors @ axes)


def by_words(sample: pl.Series, seed: int, threads: int | None) -> tuple[Space, Float32s]:
    settings = word_settings(sample)
    # A stop word of a script without spaces would be dropped letter by letter, from all words.
    foreign = pl.Series(
        load_iso_stop_words(detect_other_languages(sample, _LEAST_SHARE)), dtype=pl.String
    )
    foreign = foreign.filter(~foreign.str.contains(_UNSPACED))
    settings = replace(settings, stem="english", stop_words=(*settings.stop_words, *foreign))
    vocabulary, rows = weighted_terms(sample, settings, threads)
    if not rows.columns.size:
        settings = replace(settings, min_rows=1, stop_words=())
        vocabulary, rows = weighted_terms(sample, settings, threads)
    if not rows.columns.size:
        raise TamisError("The texts have no words. Check the text column.")
    width = vocabulary.scales.size
    axes = learn_projection(rows, width, seed, _WORD_DIMENSIONS, "linear").components

    def project(documents: Documents) -> Float32s:
        terms = extract_terms(documents["text"], "text", settings)
        return normalise_rows(vocabulary.transform(terms, "tfidf").matmul(axes))

    return lambda texts: map_chunks(project, {"text": texts}, threads), normalise_rows(
        rows.matmul(axes)
    )


def word_settings(texts: pl.Series) -> FeatureSettings:
    """Single words, or pairs of characters in scripts that have no spaces."""
    starts = texts.str.head(100)
    unspaced = starts.str.count_matches(_UNSPACED).sum() > starts.str.len_chars().sum() / 4
    return FeatureSettings(
        ngrams=1 + unspaced,
        stop_words=(*english_stop_words(), *"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~“”‘’—，。"),
        min_rows=1 + (len(texts) >= _ROWS_WORTH_PRUNING),
        edges=False,
    )


def weighted_terms(
    texts: pl.Series, settings: FeatureSettings, threads: int | None
) -> tuple[Vocabulary, CSRMatrix]:
    counts = count_corpus({"text": texts}, [_FIELD], settings, threads).fields[_FIELD]
    return learn_vocabulary(counts, settings, _MOST_TERMS)[:2]
