"""Decide which terms are worth showing: those with more than punctuation and stop words."""

import functools
import unicodedata
from collections.abc import Sequence

from tamis.features.stop_words import english_stop_words

# The English list has some words that can name a topic, and lacks the pieces of contractions.
_NOT_STOP_WORDS = (
    "amount back bill bottom call cry describe detail empty fill find fire found front full "
    "interest mill move name part serious show side sincere system thick thin top"
)
_EXTRA_STOP_WORDS = (
    "aren couldn d did didn does doesn doing don hadn hasn haven having isn just ll m n s shall "
    "shouldn t theirs ve wasn weren wouldn"
)
_QUESTIONS_AND_NEGATIONS = frozenset(
    word
    for words in (
        "who whom whose what when where why which how no not never nothing cannot t",  # English
        "wer wen wem was wann wo warum welche wie nein nicht nie nichts kein keine",  # German
        "wie wat wanneer waar waarom hoe nee niet nooit geen",  # Dutch
        "qui quoi quand où pourquoi quel quelle comment combien non pas jamais rien",  # French
        "quién qué cuándo dónde cuál cómo cuánto no nunca nada",  # Spanish
        "quem quando onde qual quanto não",  # Portuguese
        "chi dove perché quale non mai niente",  # Italian
        "кто когда где почему какой сколько не нет никогда",  # Russian
        "谁 哪 什 怎 几 不 没",  # Chinese
    )
    for word in words.split()
)
LANGUAGE_SAMPLE_WORDS = 300
"""How many of the commonest words `infer_stop_words` reads."""
_ENGLISH_SAMPLE_WORDS = 30
_MIN_STOP_WORD_MATCHES = 5


def infer_stop_words(words: Sequence[str]) -> frozenset[str]:
    """Return the stop words of English and of the language of `words`, which is commonest first.

    All languages' lists cannot be used at once: the German stop words "war" and "die" are content
    words in English.
    """
    english = _english_stop_words()
    # Plain English needs no other list, and loading them takes longer than explaining a model.
    n_english = sum(word.casefold() in english for word in words[:_ENGLISH_SAMPLE_WORDS])
    if n_english > _ENGLISH_SAMPLE_WORDS / 2:
        return english
    import stopwordsiso

    sample = {word.casefold() for word in words[:LANGUAGE_SAMPLE_WORDS]}
    languages = ["en", *sorted(stopwordsiso.langs())]
    language = max(languages, key=lambda code: len(sample & _iso_stop_words(code)))
    if language == "en" or len(sample & _iso_stop_words(language)) < _MIN_STOP_WORD_MATCHES:
        return english
    return english | _iso_stop_words(language)


def has_content(term: str, stop_words: frozenset[str] = frozenset()) -> bool:
    """Whether a term has a word, number or emoji that is not a stop word."""
    tokens = term.casefold().split()
    return any(token not in stop_words and any(map(_is_content, token)) for token in tokens)


def has_question_or_negation(term: str) -> bool:
    """Whether a term has a question word or a negation. Such stop words can define a class."""
    return not _QUESTIONS_AND_NEGATIONS.isdisjoint(term.casefold().split())


def _is_content(character: str) -> bool:
    return character.isalnum() or unicodedata.category(character) == "So"


@functools.cache
def _english_stop_words() -> frozenset[str]:
    words = frozenset(english_stop_words())
    return words.difference(_NOT_STOP_WORDS.split()).union(_EXTRA_STOP_WORDS.split())


@functools.cache
def _iso_stop_words(language: str) -> frozenset[str]:
    import stopwordsiso

    words = stopwordsiso.stopwords(language)
    return frozenset(unicodedata.normalize("NFC", word.casefold()) for word in words)
