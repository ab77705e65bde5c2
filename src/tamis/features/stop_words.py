"""The built-in lists of stop words, by language."""

import functools
from itertools import compress
from pathlib import Path

from tamis.data.languages import load_iso_stop_words
from tamis.errors import TamisError
from tamis.features import strings
from tamis.features.tokens import tokenise

# The languages of the Stopwords ISO collection, each with its ISO 639-1 code.
_LANGUAGES = (
    "afrikaans:af arabic:ar armenian:hy basque:eu bengali:bn breton:br bulgarian:bg catalan:ca "
    "chinese:zh croatian:hr czech:cs danish:da dutch:nl english:en esperanto:eo estonian:et "
    "finnish:fi french:fr galician:gl german:de greek:el gujarati:gu hausa:ha hebrew:he hindi:hi "
    "hungarian:hu indonesian:id irish:ga italian:it japanese:ja korean:ko kurdish:ku latin:la "
    "latvian:lv lithuanian:lt malay:ms marathi:mr norwegian:no persian:fa polish:pl portuguese:pt "
    "romanian:ro russian:ru sesotho:st slovak:sk slovenian:sl somali:so spanish:es swahili:sw "
    "swedish:sv tagalog:tl thai:th turkish:tr ukrainian:uk urdu:ur vietnamese:vi yoruba:yo zulu:zu"
)
LANGUAGE_CODES = dict(pair.split(":") for pair in _LANGUAGES.split())


def english_stop_words() -> list[str]:
    """Return the Glasgow Information Retrieval Group's list, as scikit-learn has it."""
    return Path(__file__).with_name("stop_words.txt").read_text("utf-8").split()


@functools.cache
def load_stop_words(language: str) -> tuple[str, ...]:
    """Return the stop words of a language, given its English name or its ISO 639-1 code."""
    code = LANGUAGE_CODES.get(language.lower(), language.lower())
    if code not in LANGUAGE_CODES.values():
        raise TamisError(
            f'There are no stop words for "{language}". Give your own words, '
            f"or choose from {', '.join(LANGUAGE_CODES)}."
        )
    if code == "en":
        return tuple(english_stop_words())
    words = load_iso_stop_words([code])
    # Skip phrases: removal goes token by token, and a phrase's parts can be content words.
    tokens = tokenise(strings.from_list(words), keep_case=False)
    return tuple(compress(words, tokens.stops - tokens.starts == 1))
