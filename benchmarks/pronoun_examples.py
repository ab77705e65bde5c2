"""Examples for the scorer of pronouns, from GAP (Webster et al. 2018, Apache 2.0).

GAP's pronouns are all he or she, and its antecedents all names. So each row is also rewritten with
noun phrases in place of the two names, for he, she, it or they, and repeated phrases become
pronouns.
"""

import random
import re
from typing import NamedTuple

import polars as pl

from tamis.rewrite.mention_pairs import FAMILY_OF, read_passage
from tamis.rewrite.tagger import tag_words

PEOPLE = [
    "farmer",
    "minister",
    "officer",
    "teacher",
    "activist",
    "lawyer",
    "singer",
    "driver",
    "doctor",
    "owner",
    "judge",
    "worker",
    "student",
    "leader",
    "reporter",
    "villager",
    "manager",
    "engineer",
    "customer",
    "director",
    "patient",
    "senator",
]
THINGS = [
    "company",
    "court",
    "government",
    "board",
    "union",
    "council",
    "bank",
    "committee",
    "ministry",
    "firm",
    "party",
    "agency",
    "school",
    "team",
    "village",
    "group",
    "department",
    "tribunal",
    "army",
    "city",
]
SWAPS = {
    "it": {"subject": "it", "object": "it", "owner": "its", "alone": "its"},
    "they": {"subject": "they", "object": "them", "owner": "their", "alone": "theirs"},
}


class Example(NamedTuple):
    text: str
    pronoun: int
    right: list[tuple[int, int]]
    wrong: list[tuple[int, int]]


def read_gap(path):
    for row in pl.read_csv(path, separator="\t", quote_char=None).iter_rows(named=True):
        spans = {n: (row[f"{n}-offset"], row[f"{n}-offset"] + len(row[n])) for n in "AB"}
        right = [spans[n] for n in "AB" if row[f"{n}-coref"]]
        wrong = [spans[n] for n in "AB" if not row[f"{n}-coref"]]
        yield Example(row["Text"], row["Pronoun-offset"], right, wrong)


def edited(example, edits):
    """With each (start, stop, text) put in place, and its own places moved to fit."""
    text = example.text
    for start, stop, new in sorted(edits, reverse=True):
        opens = re.search(r"(^|[.!?] +)$", text[:start])
        text = text[:start] + (new[0].upper() + new[1:] if opens else new) + text[stop:]

    def moved(place):
        return place + sum(len(new) - (b - a) for a, b, new in edits if b <= place)

    spans = ([(moved(a), moved(b)) for a, b in some] for some in example[2:])
    return Example(text, moved(example.pronoun), *spans)


def with_phrases(example, passage, rng):
    """The names become phrases, and the pronouns of that gender become it or they, or stay."""
    family = rng.choice(["same", "same", "it", "they", "they"])
    nouns = rng.sample(THINGS if family == "it" else PEOPLE, 2)
    edits = {}
    for place, (span, noun) in enumerate(zip(example.right + example.wrong, nouns, strict=True)):
        # A name often stays beside the phrase, so that neither kind wins by itself.
        if rng.random() < (0.5 if place else 0.1 * (family == "same")):
            continue
        named = [one for one in passage.mentions if one.is_name and one.overlaps(*span)]
        phrase = f"the {noun}{'s' * (family == 'they')}"
        for one in passage.mentions:
            if any(map(one.is_alias, named)) and not any(one.overlaps(*s) for s in edits):
                edits[one.start, one.stop] = phrase
    target = next(word for word in passage.words if word.stop > example.pronoun)
    for word, after in zip(passage.words, passage.words[1:], strict=False):
        lower = word.text.lower()
        if family != "same" and FAMILY_OF.get(lower) == FAMILY_OF.get(target.text.lower(), -1):
            owns = lower == "his" or (lower == "her" and after.tag.startswith(("NN", "JJ", "CD")))
            case = "owner" if owns else "subject" if lower in ("he", "she") else "object"
            edits[word.start, word.stop] = SWAPS[family][case]
            if family == "they" and case == "subject":
                plural = {"was": "were", "is": "are", "has": "have"}.get(after.text)
                edits |= {(after.start, after.stop): plural} if plural else {}
    return edited(example, [(*span, new) for span, new in edits.items()]) if edits else None


def from_repeats(example, passage, rng):
    """The second of two like phrases becomes it or they."""
    things = [one for one in passage.mentions if one.kind in ("singular", "plural", "ORG")]
    pairs = [
        (first, second)
        for first in things
        for second in things
        if first.stop < second.start < first.stop + 250
        and first.is_alias(second)
        and (second.kind == "ORG" or second.text.lower().startswith(("the ", "this ", "these ")))
        and not re.match(r" (of|[A-Z])|-", example.text[second.stop : second.stop + 3])
    ]
    if not pairs:
        return None
    first, second = rng.choice(pairs)
    before = re.search(r"(?i)\bthe $", example.text[: second.start])
    start = before.start() if before else second.start
    owns = example.text[second.stop :][:2] == "'s"
    follows = tag_words(example.text[second.stop : second.stop + 30] + " .")[0].tag
    case = "owner" if owns else "subject" if follows.startswith(("VB", "MD")) else "object"
    pronoun = SWAPS["they" if second.kind == "plural" else "it"][case]
    made = Example(example.text, start, [(first.start, first.stop)], [])
    return edited(made, [(start, second.stop + 2 * owns, pronoun)])


def described(example, passage):
    """What the scorer reads, which mentions are right, and whether none may be."""
    pronoun = next((w for w in passage.words if w.stop > example.pronoun), passage.words[-1])
    if pronoun.text.lower() not in FAMILY_OF:
        return None
    mentions, features = passage.pairs(pronoun)

    def named(spans):
        direct = [one for one in mentions if any(one.overlaps(*span) for span in spans)]
        # In "Ada's son", the span of the name is not the phrase around it.
        direct = [o for o in direct if any(o.stop <= stop for _, stop in spans)] or direct
        return direct, [one for one in mentions if one in direct or any(map(one.is_alias, direct))]

    (surely, right), (_, wrong) = named(example.right), named(example.wrong)
    if example.right:
        marks = [one in surely or (one in right and one not in wrong) for one in mentions]
    else:
        marks = [one not in wrong for one in mentions]
    return (example, pronoun, mentions, features, marks) if mentions else None


def examples_from(path):
    """Each with the number of its row, since what is made from a row must stay on its side."""
    rng = random.Random(0)
    for number, example in enumerate(read_gap(path)):
        passage = read_passage(example.text)
        yield number, described(example, passage)
        for rewrite in (with_phrases, from_repeats):
            if made := rewrite(example, passage, rng):
                yield number, described(made, read_passage(made.text))
