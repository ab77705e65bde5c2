"""Drop stop words and cut words to their stems."""

import functools
import threading

import Stemmer

from tamis.errors import TamisError
from tamis.features import strings
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import hash_strings
from tamis.features.settings import FeatureSettings
from tamis.features.tokens import Tokens, format_term, tokenise
from tamis.native.arrays import offsets_from_lengths

_MOST_REMEMBERED = 100_000


def filter_and_stem(tokens: Tokens, settings: FeatureSettings) -> Tokens:
    if settings.stop_words:
        tokens = _without(tokens, _stop_index(settings.stop_words, settings.keep_case))
    return _stems_in(settings.stem).of(tokens) if settings.stem else tokens


@functools.lru_cache(maxsize=8)
def _stop_index(words: tuple[str, ...], keep_case: bool) -> HashIndex:
    spellings = [*words, *(w.capitalize() for w in words), *(w.upper() for w in words)]
    index = HashIndex()
    index.add(hash_strings(tokenise(strings.from_list(spellings), keep_case).units))
    return index


def _without(tokens: Tokens, stop_words: HashIndex) -> Tokens:
    kept = stop_words.find(hash_strings(tokens.units)) < 0
    before = offsets_from_lengths(kept)
    return Tokens(tokens.units.take(kept.nonzero()[0]), before[tokens.starts], before[tokens.stops])


class _Stems:
    """The stems of the words met so far. Most of a chunk's words were in the chunks before it."""

    def __init__(self, language: str) -> None:
        try:
            self._stemmer = Stemmer.Stemmer(language.lower(), 0)
        except (KeyError, UnicodeError):
            raise TamisError(
                f'There is no stemmer for "{language}". '
                f"Choose from {', '.join(Stemmer.algorithms())}."
            ) from None
        self._lock, self._words, self._stems = threading.Lock(), HashIndex(), strings.from_list([])

    def of(self, tokens: Tokens) -> Tokens:
        keys = hash_strings(tokens.units)
        with self._lock:
            # The two differ only after an interrupt.
            if self._stems.size > _MOST_REMEMBERED or self._stems.size != self._words.size:
                self._words, self._stems = HashIndex(), strings.from_list([])
            numbers, firsts = self._words.add(keys)
            if firsts.size:
                words = [format_term(word) for word in tokens.units.take(firsts).to_list()]
                new = strings.from_list([" " + stem for stem in self._stemmer.stemWords(words)])
                self._stems = strings.concat(self._stems, new)
            stems = self._stems
        return Tokens(stems.take(numbers), tokens.starts, tokens.stops)


_stems_in = functools.lru_cache(maxsize=4)(_Stems)
