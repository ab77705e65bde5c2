"""Which languages other than English a set of texts is written in, and their stop words."""

import functools
import heapq
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

_TEXTS_READ, _CHARACTERS_READ = 400, 400
# Links, mentions, tags, paths, identifiers and numbers are in no language.
_NO_WORD = re.compile(r"[!-~]*[/@_<>=\\0-9][!-~]*")
_PUNCTUATION = re.compile(r"[\s!-&(-@\[-`{-~]+")
_ENGLISH_WORD = re.compile(
    r"(?i)\b(?:the|and|of|with|you|your|that|this|what|from|have|has|how|it|its|not|are|were|be"
    r"|been|by|my|why|when|where|which|who|would|should|they|their|there|his|she|about|but|does)\b"
)
# A text is plainly English if it has one of those words in every so many characters.
_CHARACTERS_TO_AN_ENGLISH_WORD = 120
# The identifier takes jargon for Latin, slang for Nigerian Pidgin and markup for "zxx".
_AS_ENGLISH = ("en", "la", "pcm", "zxx")
_REGIONAL = {"an", "fy", "gl", "lb", "nn", "oc", "vo", "wa"}
# Log-odds of a text's likeliest language against English.
_SURE, _LIKELY = 6, 2
# Names and jargon are often likely to be in some language, but seldom all in the same one.
_AGREEING_SHARE, _AGREEING_BY_CHANCE = 0.08, 2


def detect_other_languages(texts: Iterable[str], least_share: float) -> list[str]:
    """ISO 639 codes, the commonest first. None unless `least_share` of the texts are not English.

    A sample of the distinct texts is read. It does not depend on their order.
    """
    sample = [words for words in map(_words, _sample(texts)) if words]
    fewest = max(least_share * len(sample), min(len(sample), 2), 1)
    # The identifier takes half a second to load, which plain English can do without.
    if sum(not _is_plainly_english(words) for words in sample) < fewest:
        return []
    guesses = [_likeliest(words) for words in sample]
    likely = Counter(language for language, odds in guesses if odds > _LIKELY)
    agreeing = _AGREEING_SHARE * len(sample) + _AGREEING_BY_CHANCE
    found = Counter(
        language
        for language, odds in guesses
        if odds > (_LIKELY if likely[language] >= agreeing else _SURE)
    )
    return [language for language, _ in found.most_common()] if found.total() >= fewest else []


def load_iso_stop_words(languages: Iterable[str]) -> list[str]:
    """Those of the Stopwords ISO collection, which has lists for 58 languages."""
    import stopwordsiso

    return sorted(stopwordsiso.stopwords(languages))


def _sample(texts: Iterable[str]) -> list[str]:
    """The middle of each, since headers and footers are often in another language."""
    middles = {_middle(text) for text in texts}
    return heapq.nsmallest(_TEXTS_READ, middles, key=_shuffled_place)


def _middle(text: str) -> str:
    start = max(len(text) - _CHARACTERS_READ, 0) // 2
    return text[start : start + _CHARACTERS_READ]


def _shuffled_place(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode(errors="replace")), text


def _words(text: str) -> str:
    words = _PUNCTUATION.sub(" ", _NO_WORD.sub(" ", text)).strip()
    return words if any(map(str.isalpha, words)) else ""


def _is_plainly_english(words: str) -> bool:
    return len(_ENGLISH_WORD.findall(words)) * _CHARACTERS_TO_AN_ENGLISH_WORD >= len(words)


def _likeliest(words: str) -> tuple[str, float]:
    """The language, and its log-odds against English."""
    ranked = _identifier().rank(words)
    english = next(probability for language, probability in ranked if language in _AS_ENGLISH)
    language, probability = ranked[0]
    return language, math.log(probability / max(english, 1e-30))


@functools.cache
def _identifier() -> Any:
    """Naive Bayes on byte n-grams (Lui and Baldwin 2012), whose model comes in the package."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Regional languages, most of which have longer codes, would take their neighbours' votes.
    national = {code for code in identifier.labels if len(code) == 2} - _REGIONAL
    identifier.set_languages(national.union(_AS_ENGLISH))
    return identifier
