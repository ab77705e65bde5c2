"""English words with their places and parts of speech, by TextBlob's lexicon and Brill's rules."""

import re
import threading
import warnings
from functools import cache
from typing import Any, NamedTuple

from tamis.rewrite.brill import Rules

# Addresses stay whole, and "n't" and "'s" stand apart, as in the Penn Treebank.
_WORD = re.compile(
    r"(?:https?://|www\.)\S+|[\w.+-]{1,64}@[\w.-]+|[@#]\w+|\w+(?=n['’]t\b)|n['’]t\b"
    r"|(?<=\w)['’](?:s|re|ve|ll|d|m)\b|\w+(?:-\w+)*|\S",
    re.IGNORECASE,
)
_OPEN = ("NN", "VB")
_lock = threading.Lock()


class Word(NamedTuple):
    start: int
    stop: int
    text: str
    tag: str
    """As in the Penn Treebank, such as NNS or VBD."""


def tag_words(text: str) -> list[Word]:
    found = list(_WORD.finditer(text))
    with _lock:
        tables = load_textblob()
    tokens = [match[0].replace("’", "'") for match in found]
    # The lexicon has most words in lower case only, and the capital of a sentence says nothing.
    for at in range(1, len(tokens)):
        if tokens[at - 1] in '.!?"“' and tokens[at] not in tables.lexicon:
            tokens[at] = tokens[at].lower() if tokens[at].lower() in tables.lexicon else tokens[at]
    usual = tables.parser.find_tags(tokens)
    ruled = load_brill_rules().tags(usual)
    # The rules help to tell nouns from verbs. On other words they err more often than not.
    tags = (
        new if old.startswith(_OPEN) and new.startswith(_OPEN) else old
        for (_, old), new in zip(usual, ruled, strict=True)
    )
    return [
        Word(*match.span(), match[0], tag.partition("|")[0].partition("-")[0])
        for match, tag in zip(found, tags, strict=True)
    ]


@cache
def load_brill_rules() -> Rules:
    """TextBlob's own way to apply them tries every rule on every word."""
    return Rules(load_textblob().lexicon.context)


@cache
def load_textblob() -> Any:
    from textblob import en

    with warnings.catch_warnings():
        # It reads its tables on first use, and leaves their files for the collector to close.
        warnings.simplefilter("ignore", ResourceWarning)
        en.lexicon.context.apply(en.parser.find_tags(["a"]))
    return en
