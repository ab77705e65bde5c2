"""The terms that each kind of field finds in a column."""

import numpy as np

from tamis.features import strings
from tamis.features.documents import Texts
from tamis.features.ngrams import Ngrams, count_ngrams
from tamis.features.settings import FeatureSettings, Kind
from tamis.features.tokens import Tokens, characters_of, tokenise

# One to four characters, and the space that marks which end they come from.
_EDGE_SIZES = np.arange(2, 6)


def terms_of(texts: Texts, kind: Kind, settings: FeatureSettings) -> Ngrams:
    if kind not in ("text", "edges"):
        from tamis.features import listed

        return count_ngrams(listed.tokens_of(texts, kind, settings), 1, 1)
    tokens = tokenise(strings.for_tokenising(texts), settings.keep_case)
    if kind == "edges":
        return count_ngrams(_edges(tokens), 1, 1)
    if settings.stop_words or settings.stem:
        from tamis.features import stems

        tokens = stems.reduced(tokens, settings)
    return count_ngrams(tokens, 1, settings.ngrams)


def spelling_of(words: strings.Strings, settings: FeatureSettings) -> Ngrams:
    """The character n-grams of each word, one row a word."""
    assert settings.char_ngrams is not None
    return count_ngrams(characters_of(words), *settings.char_ngrams)


def _edges(tokens: Tokens) -> Tokens:
    """The first and the last few characters of each row."""
    data, bounds = tokens.units
    whole = strings.Strings(data, np.append(bounds[tokens.starts], bounds[-1]))
    (_, places), starts, stops = characters_of(whole)
    first, last = starts[:, None], stops[:, None]
    head, tail = np.minimum(first + _EDGE_SIZES, last), np.maximum(last - _EDGE_SIZES, first)
    begins = np.concatenate([first.repeat(_EDGE_SIZES.size, axis=1), tail], axis=1)
    ends = np.concatenate([head, last.repeat(_EDGE_SIZES.size, axis=1)], axis=1)
    rows = np.arange(starts.size) * begins.shape[1]
    return Tokens(
        strings.spans(data, places[begins.ravel()], places[ends.ravel()]),
        rows,
        rows + begins.shape[1] * (tokens.stops > tokens.starts),
    )
