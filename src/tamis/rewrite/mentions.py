"""What a pronoun could stand for: the names that a model finds, and the other noun phrases."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tamis.rewrite.tagger import Word

KINDS = ("PER", "ORG", "LOC", "MISC", "proper", "singular", "plural")
"""The first four are those of the CoNLL-2003 entities."""

_LETTERS = {
    **{"DT": "d", "PRP$": "d", "CD": "c", "JJ": "j", "JJR": "j", "JJS": "j"},
    **{"NN": "n", "NNS": "s", "NNP": "p", "NNPS": "p"},
}
_PHRASE = re.compile(r"d?[cjnp]{0,5}[nsp]{1,2}")
_HEADS = {"n": "singular", "s": "plural", "p": "proper"}


class Mention(NamedTuple):
    start: int
    stop: int
    kind: str
    text: str

    def overlaps(self, start: int, stop: int) -> bool:
        return self.start < stop and start < self.stop

    @property
    def is_name(self) -> bool:
        return self.kind not in ("singular", "plural")

    @property
    def parts(self) -> frozenset[str]:
        """Of a name, its words. Of another phrase, its head."""
        words = re.findall(r"\w+", self.text.lower())
        return frozenset(words if self.is_name else words[-1:]) - {"the"}

    def is_alias(self, other: "Mention") -> bool:
        """Whether the two could name one thing, as "Ada Obi" and "Obi" could."""
        ours, theirs = self.parts, other.parts
        return (
            self.is_name == other.is_name
            and bool(ours and theirs)
            and (ours <= theirs or theirs <= ours)
        )


def mentions_in(text: str, words: Sequence[Word], entities: Sequence[str]) -> list[Mention]:
    """`entities` has a tag for each word, such as O, B-PER or I-PER."""
    names: list[Mention] = []
    before = "O"
    for word, tag in zip(words, entities, strict=True):
        tag = "O" if word.tag == "POS" or word.text.lower() in ("'s", "’s") else tag
        if tag != "O" and tag[2:] == before[2:] and (tag[0] == "I" or word.start == names[-1].stop):
            start = names.pop().start
            names.append(Mention(start, word.stop, tag[2:], text[start : word.stop]))
        elif tag != "O" and word.text[0].isalnum():
            names.append(Mention(word.start, word.stop, tag[2:], word.text))
        else:
            tag = "O"
        before = tag
    letters = "".join(
        "p" if tag != "O" else _LETTERS.get(word.tag, "-") if word.text[0].isalnum() else "-"
        for word, tag in zip(words, entities, strict=True)
    )
    phrases = []
    for phrase in _PHRASE.finditer(letters):
        first, last = words[phrase.start()], words[phrase.end() - 1]
        if entities[phrase.end() - 1] == "O":
            kind = _HEADS[phrase[0][-1]]
            phrases.append(Mention(first.start, last.stop, kind, text[first.start : last.stop]))
    return sorted(names + phrases)
