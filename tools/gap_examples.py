"""Make training examples for the pronoun scorer from GAP (Webster et al. 2018, Apache 2.0).

GAP's pronouns are all he or she, and its antecedents are all names. So each row is also augmented
in two ways: noun phrases replace the two names, and a pronoun replaces a repeated phrase.
"""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tamis.rewrite.mention_pairs import FAMILY_OF, Passage, read_passage
from tamis.rewrite.mentions import Mention
from tamis.rewrite.tagger import Word, tag_words

Span = tuple[int, int]
Edits = dict[Span, str]

# fmt: off
PEOPLE = [
    "farmer", "minister", "officer", "teacher", "activist", "lawyer", "singer", "driver", "doctor",
    "owner", "judge", "worker", "student", "leader", "reporter", "villager", "manager", "engineer",
    "customer", "director", "patient", "senator",
]
ORGANISATIONS = [
    "company", "court", "government", "board", "union", "council", "bank", "committee", "ministry",
    "firm", "party", "agency", "school", "team", "village", "group", "department", "tribunal",
    "army", "city",
]
# fmt: on
PRONOUN_FORMS = {
    "it": {"subject": "it", "object": "it", "possessive": "its"},
    "they": {"subject": "they", "object": "them", "possessive": "their"},
}
PLURAL_VERBS = {"was": "were", "is": "are", "has": "have"}
MAX_REPEAT_DISTANCE = 250


class Example(NamedTuple):
    """A text with one pronoun, and spans that are known to be, or not to be, its antecedent."""

    text: str
    pronoun_start: int
    right: list[Span]
    wrong: list[Span]


class EncodedExample(NamedTuple):
    """An example as the scorer reads it, with a row for each candidate mention."""

    features: np.ndarray
    is_allowed: np.ndarray
    """The mentions that may be the antecedent."""
    has_antecedent: bool
    """Whether one of those is known to be it. Otherwise the answer may also be "none"."""


def read_gap(path: Path) -> Iterator[Example]:
    """Yield the rows of one of GAP's files."""
    for row in pl.read_csv(path, separator="\t", quote_char=None).iter_rows(named=True):
        right = []
        wrong = []
        for candidate in "AB":
            start = row[f"{candidate}-offset"]
            spans = right if row[f"{candidate}-coref"] else wrong
            spans.append((start, start + len(row[candidate])))
        yield Example(row["Text"], row["Pronoun-offset"], right, wrong)


def apply_edits(example: Example, edits: Edits) -> Example:
    """Replace spans of the text, and shift the example's own offsets to match."""
    text = example.text
    for (start, stop), new in sorted(edits.items(), reverse=True):
        if re.search(r"(^|[.!?] +)$", text[:start]):
            new = new[0].upper() + new[1:]
        text = text[:start] + new + text[stop:]

    def shift(offset: int) -> int:
        return offset + sum(len(new) - (b - a) for (a, b), new in edits.items() if b <= offset)

    right = [(shift(start), shift(stop)) for start, stop in example.right]
    wrong = [(shift(start), shift(stop)) for start, stop in example.wrong]
    return Example(text, shift(example.pronoun_start), right, wrong)


def find_pronoun(example: Example, passage: Passage) -> Word:
    """Return the word at the example's pronoun, or the last word if the passage ends before."""
    words = (word for word in passage.words if word.stop > example.pronoun_start)
    return next(words, passage.words[-1])


def replace_names(example: Example, passage: Passage, rng: random.Random) -> Example | None:
    """Turn the names into noun phrases. The pronouns stay, or become forms of it or they."""
    family = rng.choice(["same", "same", "it", "they", "they"])
    nouns = rng.sample(ORGANISATIONS if family == "it" else PEOPLE, 2)
    # A name often stays beside the phrase, so that the kind of mention does not give it away.
    keep_chances = 0.1 if family == "same" else 0, 0.5
    edits = {}
    for span, noun, chance in zip(example.right + example.wrong, nouns, keep_chances, strict=True):
        if rng.random() < chance:
            continue
        names = [m for m in passage.mentions if m.is_name and m.overlaps(*span)]
        phrase = f"the {noun}s" if family == "they" else f"the {noun}"
        for mention in passage.mentions:
            is_edited = any(mention.overlaps(*edited) for edited in edits)
            if any(map(mention.is_alias, names)) and not is_edited:
                edits[mention.start, mention.stop] = phrase
    if family != "same":
        edits |= _change_pronouns(passage, find_pronoun(example, passage), family)
    return apply_edits(example, edits) if edits else None


def _change_pronouns(passage: Passage, pronoun: Word, family: str) -> Edits:
    """Return edits that turn all pronouns of that gender into forms of it or they."""
    gender = FAMILY_OF.get(pronoun.text.lower(), -1)
    edits = {}
    for word, following in zip(passage.words, passage.words[1:], strict=False):
        lower = word.text.lower()
        if FAMILY_OF.get(lower) != gender:
            continue
        if lower == "his" or (lower == "her" and following.tag.startswith(("NN", "JJ", "CD"))):
            case = "possessive"
        else:
            case = "subject" if lower in ("he", "she") else "object"
        edits[word.start, word.stop] = PRONOUN_FORMS[family][case]
        if family == "they" and case == "subject" and following.text in PLURAL_VERBS:
            edits[following.start, following.stop] = PLURAL_VERBS[following.text]
    return edits


def replace_repeat(example: Example, passage: Passage, rng: random.Random) -> Example | None:
    """Turn the second of two mentions of one thing into a form of it or they."""
    text = example.text
    things = [m for m in passage.mentions if m.kind in ("singular", "plural", "ORG")]
    pairs = [(a, b) for a in things for b in things if _is_repeat(a, b, text)]
    if not pairs:
        return None
    first, second = rng.choice(pairs)
    article = re.search(r"(?i)\bthe $", text[: second.start])
    start = article.start() if article else second.start
    stop = second.stop
    if text.startswith("'s", stop):
        case = "possessive"
        stop += len("'s")
    else:
        next_tag = tag_words(text[stop : stop + 30] + " .")[0].tag
        case = "subject" if next_tag.startswith(("VB", "MD")) else "object"
    pronoun = PRONOUN_FORMS["they" if second.kind == "plural" else "it"][case]
    repeat = Example(text, start, right=[(first.start, first.stop)], wrong=[])
    return apply_edits(repeat, {(start, stop): pronoun})


def _is_repeat(first: Mention, second: Mention, text: str) -> bool:
    if not (first.stop < second.start < first.stop + MAX_REPEAT_DISTANCE):
        return False
    is_definite = second.text.lower().startswith(("the ", "this ", "these "))
    continues = re.match(r" (of|[A-Z])|-", text[second.stop : second.stop + 3])
    return first.is_alias(second) and (second.kind == "ORG" or is_definite) and not continues


def encode(example: Example, passage: Passage) -> EncodedExample | None:
    """Return the scorer's inputs and targets, or None if there is no pronoun or no candidate."""
    pronoun = find_pronoun(example, passage)
    if pronoun.text.lower() not in FAMILY_OF:
        return None
    mentions, features = passage.pair_features(pronoun)
    if not mentions:
        return None
    certain, right = _match_mentions(mentions, example.right)
    _, wrong = _match_mentions(mentions, example.wrong)
    if example.right:
        is_allowed = [m in certain or (m in right and m not in wrong) for m in mentions]
    else:
        is_allowed = [m not in wrong for m in mentions]
    return EncodedExample(features, np.array(is_allowed), bool(example.right) and any(is_allowed))


def _match_mentions(
    mentions: list[Mention], spans: list[Span]
) -> tuple[list[Mention], list[Mention]]:
    """Return the mentions at these spans, and those together with their aliases."""
    direct = [m for m in mentions if any(m.overlaps(*span) for span in spans)]
    # In "Ada's son", the span of the name does not stand for the phrase around it.
    direct = [m for m in direct if any(m.stop <= stop for _, stop in spans)] or direct
    return direct, [m for m in mentions if m in direct or any(map(m.is_alias, direct))]


def make_examples(path: Path) -> list[EncodedExample]:
    """Return the encoded rows of one of GAP's files, each followed by its augmented copies."""
    rng = random.Random(0)
    encoded = []
    for example in read_gap(path):
        passage = read_passage(example.text)
        encoded.append(encode(example, passage))
        for augment in (replace_names, replace_repeat):
            copy = augment(example, passage, rng)
            if copy:
                encoded.append(encode(copy, read_passage(copy.text)))
    return [example for example in encoded if example]
