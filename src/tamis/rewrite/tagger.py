"""An English part-of-speech tagger, which uses TextBlob's lexicon and Brill's contextual rules."""

import re
import threading
import warnings
from functools import cache
from typing import Any, NamedTuple

from tamis.rewrite.brill import BrillRules

# URLs and email addresses stay whole. "n't" and "'s" are separate words, as in the Penn Treebank.
_WORD = re.compile(
    r"(?:https?://|www\.)\S+|[\w.+-]{1,64}@[\w.-]+|[@#]\w+|\w+(?=n['’]t\b)|n['’]t\b"
    r"|(?<=\w)['’](?:s|re|ve|ll|d|m)\b|\w+(?:-\w+)*|\S",
    re.IGNORECASE,
)
_NOUN_OR_VERB = ("NN", "VB")
_lock = threading.Lock()


class Word(NamedTuple):
    """A word with its character offsets and its part of speech."""

    start: int
    stop: int
    text: str
    tag: str
    """A Penn Treebank tag, such as NNS or VBD."""


def tag_words(text: str) -> list[Word]:
    """Split a text into words, and tag each."""
    matches = list(_WORD.finditer(text))
    with _lock:
        textblob = load_textblob()
    tokens = [match[0].replace("’", "'") for match in matches]
    # The lexicon has most words in lower case only, so undo the capital that starts a sentence.
    for i in range(1, len(tokens)):
        is_unknown_opener = tokens[i - 1] in '.!?"“' and tokens[i] not in textblob.lexicon
        if is_unknown_opener and tokens[i].lower() in textblob.lexicon:
            tokens[i] = tokens[i].lower()
    lexicon_tags = textblob.parser.find_tags(tokens)
    rule_tags = load_brill_rules().retag(lexicon_tags)
    words = []
    for match, (_, tag), rule_tag in zip(matches, lexicon_tags, rule_tags, strict=True):
        # The rules help to tell nouns from verbs. On other words they are wrong more than right.
        if tag.startswith(_NOUN_OR_VERB) and rule_tag.startswith(_NOUN_OR_VERB):
            tag = rule_tag
        # Reduce tags such as "NN|JJ" and "NNP-PERS" to their first part.
        words.append(Word(*match.span(), match[0], tag.partition("|")[0].partition("-")[0]))
    return words


@cache
def load_brill_rules() -> BrillRules:
    """Index TextBlob's contextual rules. TextBlob itself tries every rule on every word."""
    return BrillRules(load_textblob().lexicon.context)


@cache
def load_textblob() -> Any:
    """Return the module `textblob.en`, with its lexicon and rules loaded."""
    from textblob import en

    with warnings.catch_warnings():
        # It reads its tables on first use, and leaves their files for the collector to close.
        warnings.simplefilter("ignore", ResourceWarning)
        en.lexicon.context.apply(en.parser.find_tags(["a"]))
    return en
