"""Find a pronoun's candidate antecedents: named entities and other noun phrases."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tamis.rewrite.tagger import Word

KINDS = ("PER", "ORG", "LOC", "MISC", "proper", "singular", "plural")
"""The four entity types of CoNLL-2003, and then the kinds of a noun phrase's head."""

# Noun phrases are chunked by a regular expression over one letter for each word.
_LETTER_BY_TAG = {
    "DT": "d",
    "PRP$": "d",
    "CD": "c",
    "JJ": "j",
    "JJR": "j",
    "JJS": "j",
    "NN": "n",
    "NNS": "s",
    "NNP": "p",
    "NNPS": "p",
}
_NOUN_PHRASE = re.compile(r"d?[cjnp]{0,5}[nsp]{1,2}")
_KIND_BY_HEAD = {"n": "singular", "s": "plural", "p": "proper"}


class Mention(NamedTuple):
    """A name or noun phrase, with its character offsets and one of `KINDS`."""

    start: int
    stop: int
    kind: str
    text: str

    def overlaps(self, start: int, stop: int) -> bool:
        """Whether it shares a character with this span."""
        return self.start < stop and start < self.stop

    @property
    def is_name(self) -> bool:
        """Whether it is a named entity or a proper noun."""
        return self.kind not in ("singular", "plural")

    @property
    def key_words(self) -> frozenset[str]:
        """All the words of a name, or the head of another phrase."""
        words = re.findall(r"\w+", self.text.lower())
        return frozenset(words if self.is_name else words[-1:]) - {"the"}

    def is_alias(self, other: "Mention") -> bool:
        """Whether the two could refer to one thing, as "Ada Obi" and "Obi" could."""
        words, other_words = self.key_words, other.key_words
        return (
            self.is_name == other.is_name
            and bool(words and other_words)
            and (words <= other_words or other_words <= words)
        )


def find_mentions(text: str, words: Sequence[Word], entity_tags: Sequence[str]) -> list[Mention]:
    """Return the mentions in text order. Each word has a BIO tag, such as O, B-PER or I-PER."""
    entities = _find_entities(text, words, entity_tags)
    return sorted(entities + _find_noun_phrases(text, words, entity_tags))


def _find_entities(text: str, words: Sequence[Word], entity_tags: Sequence[str]) -> list[Mention]:
    entities: list[Mention] = []
    open_kind = None
    for word, tag in zip(words, entity_tags, strict=True):
        kind = tag[2:]
        is_possessive = word.tag == "POS" or word.text.lower() in ("'s", "’s")
        if tag == "O" or is_possessive:
            open_kind = None
        elif kind == open_kind and (tag[0] == "I" or word.start == entities[-1].stop):
            start = entities.pop().start
            entities.append(Mention(start, word.stop, kind, text[start : word.stop]))
        elif word.text[0].isalnum():
            entities.append(Mention(word.start, word.stop, kind, word.text))
            open_kind = kind
        else:
            open_kind = None
    return entities


def _find_noun_phrases(
    text: str, words: Sequence[Word], entity_tags: Sequence[str]
) -> list[Mention]:
    """Find the noun phrases whose head is not part of a named entity."""
    letters = "".join(map(_chunk_letter, words, entity_tags))
    phrases = []
    for match in _NOUN_PHRASE.finditer(letters):
        head = match.end() - 1
        if entity_tags[head] == "O":
            start, stop = words[match.start()].start, words[head].stop
            phrases.append(Mention(start, stop, _KIND_BY_HEAD[letters[head]], text[start:stop]))
    return phrases


def _chunk_letter(word: Word, entity_tag: str) -> str:
    if entity_tag != "O":
        return "p"
    return _LETTER_BY_TAG.get(word.tag, "-") if word.text[0].isalnum() else "-"
