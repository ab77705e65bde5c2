"""Which terms are worth showing in a list: those that are more than punctuation and stop words."""

import functools
import unicodedata
from collections.abc import Sequence

from tamis.features.settings import english_stop_words

# The Glasgow list has some words that name a subject, and lacks the pieces of contractions.
_SUBJECTS = (
    "amount back bill bottom call cry describe detail empty fill find fire found front full "
    "interest mill move name part serious show side sincere system thick thin top"
)
_MORE = (
    "aren couldn d did didn does doesn doing don hadn hasn haven having isn just ll m n s shall "
    "shouldn t theirs ve wasn weren wouldn"
)
# In English, German, Dutch, French, Spanish, Portuguese, Italian, Russian and Chinese.
_QUESTIONS_AND_NEGATIONS = (
    "who whom whose what when where why which how no not never nothing cannot t",
    "wer wen wem was wann wo warum welche wie nein nicht nie nichts kein keine",
    "wie wat wanneer waar waarom hoe nee niet nooit geen",
    "qui quoi quand où pourquoi quel quelle comment combien non pas jamais rien",
    "quién qué cuándo dónde cuál cómo cuánto no nunca nada",
    "quem quando onde qual quanto não",
    "chi dove perché quale non mai niente",
    "кто когда где почему какой сколько не нет никогда",
    "谁 哪 什 怎 几 不 没",
)
LANGUAGE_SAMPLE_WORDS = 300
_FIRST_WORDS, _FEWEST_MATCHES = 30, 5


def infer_stop_words(words: Sequence[str]) -> frozenset[str]:
    """The stop words of English, and of the language of `words`, which has the commonest first.

    One language's stop words are another's subjects, such as the German "war" and "die".
    """
    commonest = [word.casefold() for word in words[:_FIRST_WORDS]]
    # Plain English needs no other list, and loading them takes longer than explaining does.
    if sum(word in _english() for word in commonest) > _FIRST_WORDS / 2:
        return _english()
    import stopwordsiso

    common = {word.casefold() for word in words[:LANGUAGE_SAMPLE_WORDS]}
    languages = ["en", *sorted(stopwordsiso.langs())]
    language = max(languages, key=lambda one: len(common & _listed(one)))
    if language == "en" or len(common & _listed(language)) < _FEWEST_MATCHES:
        return _english()
    return _english() | _listed(language)


def has_content(term: str, stop_words: frozenset[str] = frozenset()) -> bool:
    """Whether a readable term has a word, number or emoji that is no stop word."""
    tokens = term.casefold().split()
    return any(token not in stop_words and any(map(_is_content, token)) for token in tokens)


def has_question_or_negation(term: str) -> bool:
    """Whether it has a question word or a negation: the stop words that a class can be about."""
    return any(set(term.casefold().split()) & set(ws.split()) for ws in _QUESTIONS_AND_NEGATIONS)


def _is_content(character: str) -> bool:
    return character.isalnum() or unicodedata.category(character) == "So"


@functools.cache
def _english() -> frozenset[str]:
    return frozenset(english_stop_words()).difference(_SUBJECTS.split()).union(_MORE.split())


@functools.cache
def _listed(language: str) -> frozenset[str]:
    import stopwordsiso

    words = stopwordsiso.stopwords(language)
    return frozenset(unicodedata.normalize("NFC", word.casefold()) for word in words)
