"""Copies of English texts with some words swapped for synonyms from WordNet."""

import random
import re
import threading
import warnings
from collections.abc import Sequence
from functools import lru_cache

from tamis.rewrite.tagger import Word, load_textblob, tag_words
from tamis.rewrite.wordnet import open_wordnet

SWAPPED = 0.3
"""The share of the words with a synonym that each copy swaps. It swaps at least one."""
_PARTS = {"NN": "n", "NNS": "n", "JJ": "a", "RB": "r"} | dict.fromkeys(
    ("VB", "VBP", "VBZ", "VBD", "VBG", "VBN"), "v"
)
# Negations, and words whose synonyms would not fit the grammar around them.
_KEPT = frozenset(
    """no not n't never none nor neither nothing nobody nowhere without hardly barely scarcely
    rarely seldom cannot non un lack lacks lacking be is am are was were been being have has had
    having do does did done doing get gets got going go let lets ca wo can will just only even also
    very too so much many more most few little less other such same own there here then now ago
    well still yet else up down out off back away one first last next please""".split()  # noqa: SIM905
)
# How often WordNet's tagged corpus must have a word in a sense.
_USUAL = 5
_PARTICLES = ("up", "down", "out", "off", "over", "back", "away")
_lock = threading.Lock()


def copies_of(text: str, count: int, seed: int, folder: str) -> list[str]:
    """They depend on the text and the seed alone. With nothing to swap, they equal the text."""
    words = tag_words(text)
    options = [
        (word, found)
        for at, word in enumerate(words)
        if _may_change(words, at) and (found := _synonyms(word.text.lower(), word.tag, folder))
    ]
    rng, copies = random.Random(f"{seed} {text}".encode(errors="replace")), list[str]()
    for _ in range(count):
        # A few tries at one that differs from those before.
        for _ in range(5):
            chosen = rng.sample(options, min(max(round(SWAPPED * len(options)), 1), len(options)))
            copy = _swapped(text, sorted((word, rng.choice(found)) for word, found in chosen))
            if copy not in copies:
                break
        copies.append(copy)
    return copies


def _may_change(words: Sequence[Word], at: int) -> bool:
    """A capital marks a name, unless the word opens a sentence and is mostly written without."""
    word, after = words[at], words[at + 1].text.lower() if at + 1 < len(words) else ""
    lower = word.text.lower()
    if word.tag not in _PARTS or lower in _KEPT or not (lower.isalpha() and len(lower) > 2):
        return False
    if word.tag.startswith("VB") and after in _PARTICLES:
        return False
    opens = not at or words[at - 1].text in ".!?"
    leads_name = at + 1 < len(words) and words[at + 1].text[0].isupper()
    return word.text.islower() or (
        opens and word.text.istitle() and not leads_name and lower in load_textblob().lexicon
    )


@lru_cache(200_000)
def _synonyms(word: str, tag: str, folder: str) -> tuple[str, ...]:
    """Those of its commonest sense, if that is their own commonest or a usual one, in its form."""
    part, found = _PARTS[tag], []
    # NLTK's reader seeks in open files.
    with _lock, warnings.catch_warnings(action="ignore"):
        wordnet = open_wordnet(folder)
        forms = wordnet._morphy(word, part)
        inflected = tag in ("NNS", "VBZ", "VBD", "VBG", "VBN")
        base = next((form for form in forms if (form != word) == inflected), None)
        for sense in wordnet.synsets(base, part)[:1] if base else ():
            if sense.instance_hypernyms() or base not in sense.lemma_names():
                continue
            for lemma in sense.lemmas():
                name = lemma.name()
                plain = name.isalpha() and name.islower() and name not in (base, *_KEPT)
                if plain and (sense in wordnet.synsets(name, part)[:1] or lemma.count() >= _USUAL):
                    found.append(_in_form(name, tag))
    return tuple(filter(None, found))


def _in_form(base: str, tag: str) -> str | None:
    """A regular form that the tagger's lexicon has, so that no rare or made-up word gets in."""
    ending = {"NNS": "s", "VBZ": "s", "VBD": "ed", "VBN": "ed", "VBG": "ing"}.get(tag, "")
    spellings = [base + ending]
    if ending == "s":
        spellings = [
            re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|z|ch|sh)$", r"\1e", base)) + "s"
        ]
    elif ending:
        stem = re.sub(r"(?<=[^aeiou])y$", "i", base) if ending == "ed" else base
        spellings = [base + base[-1] + ending, stem.removesuffix("e") + ending, base + ending]
    return next((one for one in spellings if one in load_textblob().lexicon), None)


def _swapped(text: str, changes: list[tuple[Word, str]]) -> str:
    parts, done = [], 0
    for word, new in changes:
        article = "n" if re.match(r"[aeio]|u(?!ni|s[eu]|ti)|hon|hour", new) else ""
        parts.append(re.sub(r"\b([Aa])n?( +)$", rf"\1{article}\2", text[done : word.start]))
        parts.append(new.capitalize() if word.text[0].isupper() else new)
        done = word.stop
    return "".join([*parts, text[done:]])
