"""What each cluster is about: its distinctive words, and the topics within it."""

import functools
import warnings

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from tamis.data.languages import detect_other_languages, load_iso_stop_words
from tamis.discovery.vectors import weighted_terms, word_settings
from tamis.features import strings
from tamis.features.tokens import format_term, tokenise
from tamis.native.arrays import Array, Int64s

TOPICS, _WORDS, _TOPIC_WORDS = 7, 10, 6
_CHARACTERS_READ, _ROWS_FACTORED, _TERMS_FACTORED = 3_000, 400, 400
# Each cluster loses the stop words of its own languages: German "war" is none in English.
_ROWS_IDENTIFIED, _LEAST_SHARE = 100, 0.05
_WORD = r"^\p{L}[\p{L}\p{M}\p{N}]+$"
# A pair of characters with a Chinese or Japanese particle straddles two words.
_PARTICLE = r"[的了是のはをがにとで]|^\p{Hiragana}+$"


def describe_clusters(
    texts: pl.Series, labels: Int64s, count: int, seed: int, threads: int | None
) -> list[tuple[list[str], list[list[str]]]]:
    """For each cluster its words, the most telling first, and its topics, the largest first."""
    texts = texts.str.head(_CHARACTERS_READ)
    settings = word_settings(texts)
    vocabulary, rows = weighted_terms(texts, settings, threads)
    names = pl.Series(map(format_term, vocabulary.lexicon.terms.to_list()), dtype=pl.String)
    if settings.ngrams > 1:
        # Two characters make a word there, and two words of another script do not.
        names = names.str.replace(r"^(\S) (\S)$", "$1$2")
    kept = (names.str.contains(_WORD) & ~names.str.contains(_PARTICLE)).to_numpy()
    names = names.filter(kept)
    words = names.to_numpy()
    matrix = rows.select_columns(kept).to_scipy(words.size)
    marks = np.ones(labels.size), (labels, np.arange(labels.size))
    within = csr_array(marks, (count, labels.size)) @ (matrix > 0).astype(np.float32)
    overall = (matrix > 0).sum(axis=0) / labels.size
    # A small cluster has too few words to show its language.
    prevailing = detect_other_languages(texts, 0.5)[:1]

    def describe(number: int) -> tuple[list[str], list[list[str]]]:
        own, counts = (labels == number).nonzero()[0], within[[number]]
        shares, columns = counts.data / max(own.size, 1), counts.indices
        # The term's part of the divergence between the cluster and the pile.
        telling = shares * (np.log(shares / overall[columns]) + 1e-3)
        best = columns[np.lexsort((columns, -telling))]
        languages = prevailing + detect_other_languages(texts[own[:_ROWS_IDENTIFIED]], _LEAST_SHARE)
        stopped = names[best].is_in(_as_terms(tuple(languages))).to_numpy()
        best = best[~stopped][:_TERMS_FACTORED]
        topics = _topics(matrix[own[:_ROWS_FACTORED]][:, best].toarray(), words[best], seed)
        return _distinct(words[best[: 2 * _WORDS]])[:_WORDS], topics

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return list(map(describe, range(count)))


@functools.lru_cache(32)
def _as_terms(languages: tuple[str, ...]) -> list[str]:
    """The languages' stop words, spelt as the tokeniser spells them."""
    words = load_iso_stop_words(languages)
    tokens = tokenise(strings.from_list(words)).units.to_list()
    return [*words, *map(format_term, tokens)]


def _topics(matrix: Array, words: Array, seed: int) -> list[list[str]]:
    if not matrix.any():
        return []
    model = NMF(min(TOPICS, *matrix.shape), init="nndsvd", max_iter=40, random_state=seed % 2**32)
    # An exact fit's error can round to below zero, and is then given a square root.
    with np.errstate(invalid="ignore"):
        loads = model.fit_transform(matrix)
    sizes = loads.sum(axis=0) * model.components_.sum(axis=1)
    topics = []
    for weights in model.components_[np.argsort(-sizes, kind="stable")]:
        order = np.argsort(-weights, kind="stable")[: 2 * _TOPIC_WORDS]
        topics.append(_distinct(words[order[weights[order] > 0.02 * weights.max()]])[:_TOPIC_WORDS])
    return [topic for topic in topics if topic]


def _distinct(words: Array) -> list[str]:
    """Without those that only add an ending to a better one, or lack one."""
    kept: list[str] = []
    for word in words.tolist():
        pairs = (sorted((word, other), key=len) for other in kept)
        if not any(
            len(a) > 2 and b.startswith(a) and b[len(a) :] in ("s", "es", "d", "ed", "ing")
            for a, b in pairs
        ):
            kept.append(word)
    return kept
