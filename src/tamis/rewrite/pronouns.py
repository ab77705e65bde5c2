"""Replace English third-person pronouns with their antecedents, where those are clear.

A small neural network ranks the candidate mentions, and rules reject unsafe replacements.
"""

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
# These two have an item for he, she, it and they. The scorer was trained on real examples of the
# first two only, so it must be surer of the others.
_MIN_PROBABILITY = (0.6, 0.6, 0.9, 0.8)
_ALLOWED_KINDS = (
    ("PER", "proper", "singular"),
    ("PER", "proper", "singular"),
    ("ORG", "LOC", "MISC", "proper", "singular"),
    ("plural", "ORG", "MISC"),
)
_THEY = FAMILY_OF["they"]
# Pronouns are resolved in passages of this many characters, each after some earlier context.
_PASSAGE_CHARACTERS = 900
_CONTEXT_CHARACTERS = 600
_BOUNDARY_SEARCH_CHARACTERS = 300
# In order of preference: the start of a sentence or line, and the start of a word.
_BOUNDARIES = (r"[.!?][\"”’']?\s+(?=\W?[A-Z])|\n", r"\s")
_MAX_LOGIT = 50

_ADVERBS = r"(?:\s+(?:not|also|still|now|so|too|very|quite|just|only|never|always|\w+ly))*"
# An "it" that refers to nothing, as in "it seems" or "it is hard to say".
_PLEONASTIC_IT = re.compile(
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
_PLEONASTIC_CHARACTERS = 200
# Quantified, possessed and indefinite phrases, which would change their meaning if repeated.
_UNREPEATABLE = re.compile(
    r"(?i)(?:no|each|every|any|neither|either|another|his|her|its|their|my|our|your)\s"
    r"|(?:some|any|every|no)(?:one|body|thing)$|(?:one|ones|others?|people|some|many|most|none)$"
)
_DETERMINERS = "a", "an", "the", "this", "that", "these", "those", "some", "all", "both", "such"
_CONTRACTIONS = {"'re": " are", "'ve": " have", "'ll": " will"}


class Resolution(NamedTuple):
    """A pronoun's span of characters, and the text that replaces it."""

    start: int
    stop: int
    replacement: str
    mentions: list[Mention]
    """The mentions of its antecedent, the likeliest first."""


def replace_pronouns(text: str) -> str:
    """Return the text with every resolution applied."""
    parts = []
    position = 0
    for resolution in find_resolutions(text):
        parts += [text[position : resolution.start], resolution.replacement]
        position = resolution.stop
    return "".join([*parts, text[position:]])


def find_resolutions(text: str) -> Iterator[Resolution]:
    """Yield a resolution for each pronoun whose antecedent is clear, in text order."""
    for context_start, start, stop in _split_passages(text):
        if not PRONOUN.search(text, start, stop):
            continue
        excerpt = text[context_start:stop]
        passage = read_passage(excerpt)
        for index, word in enumerate(passage.words):
            if context_start + word.start < start:
                continue
            if resolution := _resolve_word(excerpt, passage, index):
                yield _shift(resolution, context_start)


def _shift(resolution: Resolution, offset: int) -> Resolution:
    start, stop, replacement, mentions = resolution
    mentions = [m._replace(start=m.start + offset, stop=m.stop + offset) for m in mentions]
    return Resolution(start + offset, stop + offset, replacement, mentions)


def _split_passages(text: str) -> Iterator[tuple[int, int, int]]:
    """Yield where each passage's context starts, and where the passage itself starts and stops."""
    start = 0
    while start < len(text):
        if start == 0:
            context_start = 0
            limit = _CONTEXT_CHARACTERS + _PASSAGE_CHARACTERS
        else:
            latest = start - _CONTEXT_CHARACTERS + _BOUNDARY_SEARCH_CHARACTERS
            context_start = _find_boundary(text, latest)
            limit = start + _PASSAGE_CHARACTERS
        stop = len(text) if limit >= len(text) else _find_boundary(text, limit)
        yield context_start, start, stop
        start = stop


def _find_boundary(text: str, latest: int) -> int:
    """Return the last start of a sentence shortly before `latest`, or else that of a word."""
    earliest = latest - _BOUNDARY_SEARCH_CHARACTERS
    for pattern in _BOUNDARIES:
        if matches := list(re.finditer(pattern, text[earliest:latest])):
            return earliest + matches[-1].end()
    return latest


def _resolve_word(text: str, passage: Passage, index: int) -> Resolution | None:
    """Resolve the passage's word at `index`. Return None if it is to stay as it is."""
    word = passage.words[index]
    if not _is_referring_pronoun(text, passage, word):
        return None
    match = _find_antecedent(passage, word)
    if match is None:
        return None
    antecedent, aliases = match
    phrase = _definite_phrase(antecedent, text)
    is_they = FAMILY_OF[word.text.lower()] == _THEY
    # "They" can mean a company, but a singular name would not agree with the verb.
    if is_they and not phrase.endswith("s") and antecedent.kind != "plural":
        return None

    stop = word.stop
    following = passage.words[index + 1 : index + 3]
    next_text = following[0].text.lower().replace("’", "'") if following else ""
    if _is_possessive(word, following):
        phrase += "'" if is_they and phrase.endswith("s") else "'s"
    elif next_text in _CONTRACTIONS:
        phrase += _CONTRACTIONS[next_text]
        stop = following[0].stop
    if word.text[0].isupper():
        phrase = phrase[0].upper() + phrase[1:]
    return Resolution(word.start, stop, phrase, aliases)


def _is_referring_pronoun(text: str, passage: Passage, word: Word) -> bool:
    lower = word.text.lower()
    if lower not in FAMILY_OF:
        return False
    # "IT" is information technology.
    if word.text.isupper() and not text.isupper():
        return False
    if lower == "it" and _PLEONASTIC_IT.match(
        text, word.start, word.start + _PLEONASTIC_CHARACTERS
    ):
        return False
    return not any(m.is_name and m.overlaps(word.start, word.stop) for m in passage.mentions)


def _find_antecedent(passage: Passage, pronoun: Word) -> tuple[Mention, list[Mention]] | None:
    """Return the best mention, and all mentions of the same thing. None if it is not clear."""
    candidates, features = passage.pair_features(pronoun)
    if not candidates:
        return None
    probabilities = _score_candidates(features)
    best = candidates[int(probabilities.argmax())]
    ranked = np.argsort(-probabilities)
    aliases = [i for i in ranked if candidates[i] == best or candidates[i].is_alias(best)]
    family = FAMILY_OF[pronoun.text.lower()]
    if (
        probabilities[aliases].sum() < _MIN_PROBABILITY[family]
        or best.kind not in _ALLOWED_KINDS[family]
        or _UNREPEATABLE.match(best.text)
    ):
        return None
    return best, [candidates[i] for i in aliases]


def _score_candidates(features: Float32s) -> Float32s:
    """Return each candidate's probability, by a softmax in which "no antecedent" has logit 0."""
    weights = _load_scorer()
    hidden = np.maximum(features @ weights["hidden"] + weights["biases"], 0)
    logits = hidden @ weights["output"] + weights["bias"]
    odds = np.exp(np.minimum(logits, _MAX_LOGIT))
    return np.asarray(odds / (1 + odds.sum()))


def _definite_phrase(mention: Mention, text: str) -> str:
    """Return a mention as it would be written a second time: "a farmer" becomes "the farmer"."""
    words = mention.text.split()
    if mention.is_name:
        if words[0] == "The":
            words[0] = "the"
        preceding = text[max(mention.start - 5, 0) : mention.start].lower().split()
        if preceding[-1:] == ["the"] and mention.kind != "PER":
            words.insert(0, "the")
        return " ".join(words)
    preceding_text = text[max(mention.start - 4, 0) : mention.start]
    starts_sentence = re.search(r"(?:^|[.!?\n][\s\"“]*)$", preceding_text)
    if len(words) > 1 and words[0].lower() in _DETERMINERS:
        words = words[1:]
    elif starts_sentence and words[0].istitle():
        words[0] = words[0].lower()
    return " ".join(["the", *words])


def _is_possessive(pronoun: Word, following: Sequence[Word]) -> bool:
    """Whether a pronoun is possessive. "Her" is, if a noun phrase without an article follows."""
    if pronoun.text.lower() != "her":
        return pronoun.text.lower() in ("his", "hers", "its", "their", "theirs")
    if following and following[0].text.lower() in ("yesterday", "today", "tomorrow", "again"):
        return False
    # Skip an opening quotation mark.
    tags = [word.tag for word in following if word.text not in '"“'] + ["", ""]
    starts_with_modifier = tags[0].startswith(("VB", "RB")) and tags[1].startswith(("NN", "JJ"))
    return starts_with_modifier or tags[0].startswith(("NN", "JJ", "CD"))


@cache
def _load_scorer() -> dict[str, Float32s]:
    return safetensors.numpy.load_file(SCORER_PATH)
