"""Replace English pronouns of the third person with what they stand for, where that is clear."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from tamis.native.arrays import Float32s
from tamis.rewrite.mention_pairs import FAMILY_OF, Passage, read_passage
from tamis.rewrite.mentions import Mention
from tamis.rewrite.tagger import Word

SCORER_PATH = Path(__file__).with_name("scorer.safetensors")
PRONOUN = re.compile(rf"\b(?:{'|'.join(FAMILY_OF)})\b", re.IGNORECASE)
# For he, she, it and they. The scorer saw real examples only of the first two.
SURE = (0.6, 0.6, 0.9, 0.8)
_KINDS = (
    *[("PER", "proper", "singular")] * 2,
    ("ORG", "LOC", "MISC", "proper", "singular"),
    ("plural", "ORG", "MISC"),
)
# A passage has this many characters, after so many that are there only to be referred to.
_READ, _BEFORE = 900, 600
_ADVERBS = r"(?:\s+(?:not|also|still|now|so|too|very|quite|just|only|never|always|\w+ly))*"
_EMPTY_IT = re.compile(
    rf"""it{_ADVERBS}\s+(?:seem|appear|happen|turn\w*\ out|rain|snow|look\w*\ (?:like|as)|take|took
        |matter|follow\w*\ that|depend|comes?\ to|came\ to|makes?\ (?:no\ )?sense|remains?\ to
        |does(?:n.t|\ not)\ matter)
    |it(?:.s|{_ADVERBS}(?:\s+(?:will|would|may|might|can|could|must|should|has|had)(?:n.t)?)?{_ADVERBS}
        \s+(?:is|was|be|been|became|becomes|remains)(?:n.t)?){_ADVERBS}
        (?:(?:\s+[\w'-]+){{1,4}}?,?\s+(?:that|to|whether|if|how|why|when|who|what)\b
        |\s+(?:rain|snow|cold|hot|late|early|dark|time|worth|\d|about\ time|because|for\b))
    |it{_ADVERBS}\s+(?:clear|possible|impossible|easy|easier|hard|harder|difficult|necessary)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_VAGUE = re.compile(
    r"(?i)(?:no|each|every|any|neither|either|another|his|her|its|their|my|our|your)\s"
    r"|(?:some|any|every|no)(?:one|body|thing)$|(?:one|ones|others?|people|some|many|most|none)$"
)
_DETERMINERS = "a", "an", "the", "this", "that", "these", "those", "some", "all", "both", "such"
_SPELT_OUT = {"'re": " are", "'ve": " have", "'ll": " will"}


class Resolution(NamedTuple):
    start: int
    stop: int
    replacement: str
    mentions: list[Mention]
    """The mentions of what it stands for, the likeliest first."""


def replace_pronouns(text: str) -> str:
    parts, done = [], 0
    for one in find_resolutions(text):
        parts += [text[done : one.start], one.replacement]
        done = one.stop
    return "".join([*parts, text[done:]])


def find_resolutions(text: str) -> Iterator[Resolution]:
    """In the order of the text."""
    for first, start, stop in _passages(text):
        if not PRONOUN.search(text, start, stop):
            continue
        passage = read_passage(part := text[first:stop])
        for at, word in enumerate(passage.words):
            if word.start >= start - first and (one := _resolve(part, passage, at)):
                moved = [
                    m._replace(start=m.start + first, stop=m.stop + first) for m in one.mentions
                ]
                yield Resolution(one.start + first, one.stop + first, one.replacement, moved)


def _passages(text: str) -> Iterator[tuple[int, int, int]]:
    """Where each one's context starts, and where it starts and stops itself."""

    def boundary(near: int) -> int:
        """The start of a sentence shortly before, or else of a word."""
        for pattern in (r"[.!?][\"”’']?\s+(?=\W?[A-Z])|\n", r"\s"):
            if ends := [one.end() for one in re.finditer(pattern, text[near - 300 : near])]:
                return near - 300 + ends[-1]
        return near

    start = 0
    while start < len(text):
        room = start + _READ + (0 if start else _BEFORE)
        stop = len(text) if room >= len(text) else boundary(room)
        yield (boundary(start - _BEFORE + 300) if start else 0), start, stop
        start = stop


def _resolve(text: str, passage: Passage, at: int) -> Resolution | None:
    word, after = passage.words[at], passage.words[at + 1 : at + 3]
    family = FAMILY_OF.get(word.text.lower())
    # IT is information technology.
    if family is None or (word.text.isupper() and not text.isupper()):
        return None
    if word.text.lower() == "it" and _EMPTY_IT.match(text, word.start, word.start + 200):
        return None
    if any(one.is_name and one.overlaps(word.start, word.stop) for one in passage.mentions):
        return None
    mentions, features = passage.pairs(word)
    if not mentions:
        return None
    chances = _chances(features)
    best = mentions[int(chances.argmax())]
    same = [k for k in np.argsort(-chances) if mentions[k] == best or mentions[k].is_alias(best)]
    if (
        chances[same].sum() < SURE[family]
        or best.kind not in _KINDS[family]
        or _VAGUE.match(best.text)
    ):
        return None
    # "They" can be a company's people, but the company's name would not fit the verb.
    if family == 3 and not _definite(best, text).endswith("s") and best.kind != "plural":
        return None
    phrase, stop = _definite(best, text), word.stop
    if _owns(word, after):
        phrase += "'" if family == 3 and phrase.endswith("s") else "'s"
    elif after and (ending := _SPELT_OUT.get(after[0].text.lower().replace("’", "'"))):
        phrase, stop = phrase + ending, after[0].stop
    phrase = phrase[0].upper() + phrase[1:] if word.text[0].isupper() else phrase
    return Resolution(word.start, stop, phrase, [mentions[k] for k in same])


def _chances(features: Float32s) -> Float32s:
    """Of each mention. What is left of 1 is the chance that none is meant."""
    weights = _weights()
    scores = np.maximum(features @ weights["hidden"] + weights["biases"], 0) @ weights["output"]
    odds = np.exp(np.minimum(scores + weights["bias"], 50))
    return np.asarray(odds / (1 + odds.sum()))


def _definite(mention: Mention, text: str) -> str:
    """As one would name it a second time: "a farmer" becomes "the farmer"."""
    words = mention.text.split()
    if mention.is_name:
        before = text[max(mention.start - 5, 0) : mention.start].lower().split()[-1:]
        articled = before == ["the"] and mention.kind != "PER"
        words = (
            ["the"] * articled
            + ["the" if word == "The" else word for word in words[:1]]
            + words[1:]
        )
        return " ".join(words)
    if len(words) > 1 and words[0].lower() in _DETERMINERS:
        words = words[1:]
    elif re.search(r"(?:^|[.!?\n][\s\"“]*)$", text[max(mention.start - 4, 0) : mention.start]):
        words[0] = words[0].lower() if words[0].istitle() else words[0]
    return " ".join(["the", *words])


def _owns(pronoun: Word, after: Sequence[Word]) -> bool:
    """Whether it is a possessive. "Her" is if what follows is a noun phrase with no article."""
    if pronoun.text.lower() != "her":
        return pronoun.text.lower() in ("his", "hers", "its", "their", "theirs")
    # An opening quote counts as what it opens.
    tags = [word.tag for word in after if word.text not in '"“'] + ["", ""]
    if after and after[0].text.lower() in ("yesterday", "today", "tomorrow", "again"):
        return False
    describes = tags[0].startswith(("VB", "RB")) and tags[1].startswith(("NN", "JJ"))
    return describes or tags[0].startswith(("NN", "JJ", "CD"))


@cache
def _weights() -> dict[str, Float32s]:
    return safetensors.numpy.load_file(SCORER_PATH)
