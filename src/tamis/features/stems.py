"""Drop stop words and cut words to their stems."""

import functools

import Stemmer

from tamis.errors import TamisError
from tamis.features import strings
from tamis.features.index import Index
from tamis.features.ngrams import keys_of
from tamis.features.settings import FeatureSettings
from tamis.features.tokens import Tokens, readable, tokenise
from tamis.native.arrays import offsets_of


def reduced(tokens: Tokens, settings: FeatureSettings) -> Tokens:
    if settings.stop_words:
        tokens = _without(tokens, _stop_index(settings.stop_words, settings.keep_case))
    return _stemmed(tokens, settings.stem) if settings.stem else tokens


@functools.lru_cache(maxsize=8)
def _stop_index(words: tuple[str, ...], keep_case: bool) -> Index:
    spellings = [*words, *(w.capitalize() for w in words), *(w.upper() for w in words)]
    index = Index()
    index.add(keys_of(tokenise(strings.from_list(spellings), keep_case).units))
    return index


def _without(tokens: Tokens, stop_words: Index) -> Tokens:
    kept = stop_words.find(keys_of(tokens.units)) < 0
    before = offsets_of(kept)
    return Tokens(tokens.units.take(kept.nonzero()[0]), before[tokens.starts], before[tokens.stops])


def _stemmed(tokens: Tokens, language: str) -> Tokens:
    try:
        # A stemmer is not safe to share between threads, and costs little to make.
        stemmer = Stemmer.Stemmer(language.lower(), 0)
    except (KeyError, UnicodeError):
        raise TamisError(
            f'There is no stemmer for "{language}". Choose from {", ".join(Stemmer.algorithms())}.'
        ) from None
    numbers, firsts = Index().add(keys_of(tokens.units))
    words = [readable(word) for word in tokens.units.take(firsts).to_list()]
    stems = strings.from_list([" " + stem for stem in stemmer.stemWords(words)])
    return Tokens(stems.take(numbers), tokens.starts, tokens.stops)
