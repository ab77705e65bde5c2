"""Identify the languages other than English in a set of texts, and load their stop words."""

import functools
import heapq
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

_SAMPLE_TEXTS = 400
_SAMPLE_CHARACTERS = 400
# Links, mentions, tags, paths, identifiers and numbers belong to no language.
_NON_WORD = re.compile(r"[!-~]*[/@_<>=\\0-9][!-~]*")
_PUNCTUATION = re.compile(r"[\s!-&(-@\[-`{-~]+")
_ENGLISH_WORD = re.compile(
    r"(?i)\b(?:the|and|of|with|you|your|that|this|what|from|have|has|how|it|its|not|are|were|be"
    r"|been|by|my|why|when|where|which|who|would|should|they|their|there|his|she|about|but|does)\b"
)
# A text is obviously English if it has one of those words for every so many characters.
_MAX_CHARACTERS_PER_ENGLISH_WORD = 120
# The identifier mistakes jargon for Latin, slang for Nigerian Pidgin and markup for "zxx".
_TREATED_AS_ENGLISH = ("en", "la", "pcm", "zxx")
_REGIONAL_LANGUAGES = {"an", "fy", "gl", "lb", "nn", "oc", "vo", "wa"}
# Thresholds on the log-odds of a text's most probable language against English.
_CERTAIN_LOG_ODDS = 6
_LIKELY_LOG_ODDS = 2
# The lower threshold applies only to a language that many texts agree on. Names and jargon often
# pass it for some language, but seldom all for the same one.
_MIN_AGREEING_SHARE = 0.08
_AGREEING_BY_CHANCE = 2


def detect_other_languages(texts: Iterable[str], min_share: float) -> list[str]:
    """Return the ISO 639 codes of the languages other than English, the most common first.

    The list is empty unless at least `min_share` of the texts are not English. It is based on a
    sample of the distinct texts, and does not depend on their order.
    """
    sample = [words for words in map(_keep_words, _sample_texts(texts)) if words]
    min_count = max(min_share * len(sample), min(len(sample), 2), 1)
    # The identifier takes half a second to load, so it is skipped for obvious English.
    if sum(not _is_obviously_english(words) for words in sample) < min_count:
        return []
    guesses = [_identify_language(words) for words in sample]
    likely = Counter(language for language, log_odds in guesses if log_odds > _LIKELY_LOG_ODDS)
    min_agreeing = _MIN_AGREEING_SHARE * len(sample) + _AGREEING_BY_CHANCE
    counts = Counter[str]()
    for language, log_odds in guesses:
        threshold = _LIKELY_LOG_ODDS if likely[language] >= min_agreeing else _CERTAIN_LOG_ODDS
        if log_odds > threshold:
            counts[language] += 1
    if counts.total() < min_count:
        return []
    return [language for language, _ in counts.most_common()]


def load_iso_stop_words(languages: Iterable[str]) -> list[str]:
    """Return these languages' stop words from Stopwords ISO, which has lists for 58 languages."""
    import stopwordsiso

    return sorted(stopwordsiso.stopwords(languages))


def _sample_texts(texts: Iterable[str]) -> list[str]:
    """Sample the distinct texts by hash, so that their order does not matter."""
    excerpts = {_take_middle(text) for text in texts}
    return heapq.nsmallest(_SAMPLE_TEXTS, excerpts, key=_hash_order)


def _take_middle(text: str) -> str:
    """Return the middle of a text, because headers and footers are often in another language."""
    start = max(len(text) - _SAMPLE_CHARACTERS, 0) // 2
    return text[start : start + _SAMPLE_CHARACTERS]


def _hash_order(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode(errors="replace")), text


def _keep_words(text: str) -> str:
    words = _PUNCTUATION.sub(" ", _NON_WORD.sub(" ", text)).strip()
    return words if any(map(str.isalpha, words)) else ""


def _is_obviously_english(words: str) -> bool:
    return len(_ENGLISH_WORD.findall(words)) * _MAX_CHARACTERS_PER_ENGLISH_WORD >= len(words)


def _identify_language(words: str) -> tuple[str, float]:
    """Return the most probable language, and its log-odds against English."""
    ranking = _load_identifier().rank(words)
    english = next(probability for code, probability in ranking if code in _TREATED_AS_ENGLISH)
    language, probability = ranking[0]
    return language, math.log(probability / max(english, 1e-30))


@functools.cache
def _load_identifier() -> Any:
    """Load langid.py's bundled model: naive Bayes on byte n-grams (Lui and Baldwin, 2012)."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Regional languages, most of which have longer codes, would take their neighbours' votes.
    national = {code for code in identifier.labels if len(code) == 2} - _REGIONAL_LANGUAGES
    identifier.set_languages(national.union(_TREATED_AS_ENGLISH))
    return identifier
