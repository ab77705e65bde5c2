"""Remove stop words from tokens, and stem the rest with Snowball."""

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

_MAX_CACHED_STEMS = 100_000


def filter_and_stem(tokens: Tokens, settings: FeatureSettings) -> Tokens:
    """Apply the `stop_words` and then the `stem` of the settings."""
    if settings.stop_words:
        tokens = _remove_tokens(tokens, _index_stop_words(settings.stop_words, settings.keep_case))
    if settings.stem:
        tokens = _get_stemmer(settings.stem).stem(tokens)
    return tokens


@functools.lru_cache(maxsize=8)
def _index_stop_words(words: tuple[str, ...], keep_case: bool) -> HashIndex:
    """Index the words as given, capitalised and in upper case, for models that keep case."""
    spellings = [*words, *(w.capitalize() for w in words), *(w.upper() for w in words)]
    index = HashIndex()
    index.add(hash_strings(tokenise(strings.from_list(spellings), keep_case).units))
    return index


def _remove_tokens(tokens: Tokens, stop_words: HashIndex) -> Tokens:
    is_kept = stop_words.find(hash_strings(tokens.units)) < 0
    new_positions = offsets_from_lengths(is_kept)
    units = tokens.units.take(is_kept.nonzero()[0])
    return Tokens(units, new_positions[tokens.starts], new_positions[tokens.stops])


class _CachingStemmer:
    """Stems each distinct word once. Most of a chunk's words were in the chunks before it."""

    _words: HashIndex
    _stems: strings.Strings

    def __init__(self, language: str) -> None:
        try:
            # The 0 turns off PyStemmer's own cache.
            self._stemmer = Stemmer.Stemmer(language.lower(), 0)
        except (KeyError, UnicodeError):
            raise TamisError(
                f'There is no stemmer for "{language}". '
                f"Choose from {', '.join(Stemmer.algorithms())}."
            ) from None
        self._lock = threading.Lock()
        self._clear_cache()

    def stem(self, tokens: Tokens) -> Tokens:
        keys = hash_strings(tokens.units)
        with self._lock:
            # The two sizes differ only if an earlier call was interrupted.
            if self._stems.size > _MAX_CACHED_STEMS or self._stems.size != self._words.size:
                self._clear_cache()
            word_ids, new_positions = self._words.add(keys)
            if new_positions.size:
                words = [format_term(word) for word in tokens.units.take(new_positions).to_list()]
                new_stems = [" " + stem for stem in self._stemmer.stemWords(words)]
                self._stems = strings.concat(self._stems, strings.from_list(new_stems))
            stems = self._stems
        return Tokens(stems.take(word_ids), tokens.starts, tokens.stops)

    def _clear_cache(self) -> None:
        self._words = HashIndex()
        self._stems = strings.from_list([])


@functools.lru_cache(maxsize=4)
def _get_stemmer(language: str) -> _CachingStemmer:
    return _CachingStemmer(language)
