"""Data augmentation by synonym replacement: copies of English texts with words from WordNet."""

import random
import re
import threading
import warnings
from collections.abc import Sequence
from functools import lru_cache

from tamis.rewrite.tagger import Word, load_textblob, tag_words
from tamis.rewrite.wordnet import open_wordnet

# The share of the replaceable words that each copy replaces. It replaces at least one.
_REPLACED_SHARE = 0.3
# How often to try for a copy that differs from the earlier ones.
_MAX_ATTEMPTS = 5
_WORDNET_POS_BY_TAG = {"NN": "n", "NNS": "n", "JJ": "a", "RB": "r"} | dict.fromkeys(
    ("VB", "VBP", "VBZ", "VBD", "VBG", "VBN"), "v"
)
_SUFFIX_BY_TAG = {"NNS": "s", "VBZ": "s", "VBD": "ed", "VBN": "ed", "VBG": "ing"}
# Negations, and words whose synonyms would not fit the grammar around them.
_PROTECTED_WORDS = frozenset(
    """no not n't never none nor neither nothing nobody nowhere without hardly barely scarcely
    rarely seldom cannot non un lack lacks lacking be is am are was were been being have has had
    having do does did done doing get gets got going go let lets ca wo can will just only even also
    very too so much many more most few little less other such same own there here then now ago
    well still yet else up down out off back away one first last next please""".split()  # noqa: SIM905
)
# A sense of a word is common if WordNet's tagged corpus has it this often.
_MIN_SENSE_COUNT = 5
_PARTICLES = ("up", "down", "out", "off", "over", "back", "away")
_VOWEL_SOUND = re.compile(r"[aeio]|u(?!ni|s[eu]|ti)|hon|hour")
_lock = threading.Lock()


def augment_text(text: str, count: int, seed: int, wordnet_folder: str) -> list[str]:
    """Return `count` copies of a text, which depend only on the text and the seed.

    If no word can be replaced, the copies equal the text.
    """
    words = tag_words(text)
    candidates = []
    for index, word in enumerate(words):
        if not _is_replaceable(words, index):
            continue
        if synonyms := _find_synonyms(word.text.lower(), word.tag, wordnet_folder):
            candidates.append((word, synonyms))
    n_replaced = min(max(round(_REPLACED_SHARE * len(candidates)), 1), len(candidates))
    rng = random.Random(f"{seed} {text}".encode(errors="replace"))
    copies: list[str] = []
    for _ in range(count):
        for _ in range(_MAX_ATTEMPTS):
            chosen = rng.sample(candidates, n_replaced)
            replacements = sorted((word, rng.choice(synonyms)) for word, synonyms in chosen)
            copy = _replace_words(text, replacements)
            if copy not in copies:
                break
        copies.append(copy)
    return copies


def _is_replaceable(words: Sequence[Word], index: int) -> bool:
    """Whether a word is an ordinary content word: not protected, a phrasal verb, or a name."""
    word = words[index]
    lower = word.text.lower()
    next_text = words[index + 1].text if index + 1 < len(words) else ""
    if word.tag not in _WORDNET_POS_BY_TAG or lower in _PROTECTED_WORDS:
        return False
    if not lower.isalpha() or len(lower) <= 2:
        return False
    if word.tag.startswith("VB") and next_text.lower() in _PARTICLES:
        return False
    if word.text.islower():
        return True
    # A capital marks a name, unless the word starts a sentence and is also known in lower case.
    starts_sentence = index == 0 or words[index - 1].text in ".!?"
    starts_name = next_text[:1].isupper()
    return (
        starts_sentence
        and word.text.istitle()
        and not starts_name
        and lower in load_textblob().lexicon
    )


@lru_cache(200_000)
def _find_synonyms(word: str, tag: str, wordnet_folder: str) -> tuple[str, ...]:
    """Return synonyms for the word's commonest sense, inflected as the word is.

    A synonym counts only if that sense is its own commonest too, or a common one.
    """
    pos = _WORDNET_POS_BY_TAG[tag]
    is_inflected = tag in _SUFFIX_BY_TAG
    synonyms = []
    # NLTK's reader seeks in shared open files, so it is not thread-safe.
    with _lock, warnings.catch_warnings(action="ignore"):
        wordnet = open_wordnet(wordnet_folder)
        base_forms = wordnet._morphy(word, pos)
        base = next((form for form in base_forms if (form != word) == is_inflected), None)
        senses = wordnet.synsets(base, pos) if base else []
        if not senses:
            return ()
        sense = senses[0]
        # A sense with an instance hypernym is a name, such as that of a city.
        if sense.instance_hypernyms() or base not in sense.lemma_names():
            return ()
        for lemma in sense.lemmas():
            name = lemma.name()
            if not (name.isalpha() and name.islower()) or name == base or name in _PROTECTED_WORDS:
                continue
            if sense in wordnet.synsets(name, pos)[:1] or lemma.count() >= _MIN_SENSE_COUNT:
                synonyms.append(_inflect(name, tag))
    return tuple(filter(None, synonyms))


def _inflect(base: str, tag: str) -> str | None:
    """Return the regular form for a tag, or None if the tagger's lexicon lacks it.

    The check keeps out rare words, and wrong forms of irregular ones.
    """
    suffix = _SUFFIX_BY_TAG.get(tag)
    if suffix is None:
        spellings = [base]
    elif suffix == "s":
        stem = re.sub(r"(s|x|z|ch|sh)$", r"\1e", base)
        spellings = [re.sub(r"(?<=[^aeiou])y$", "ie", stem) + "s"]
    else:
        stem = re.sub(r"(?<=[^aeiou])y$", "i", base) if suffix == "ed" else base
        spellings = [base + base[-1] + suffix, stem.removesuffix("e") + suffix, base + suffix]
    lexicon = load_textblob().lexicon
    return next((spelling for spelling in spellings if spelling in lexicon), None)


def _replace_words(text: str, replacements: list[tuple[Word, str]]) -> str:
    """Apply replacements in text order, keeping capitals and correcting "a" and "an"."""
    parts = []
    position = 0
    for word, synonym in replacements:
        article_ending = "n" if _VOWEL_SOUND.match(synonym) else ""
        preceding = text[position : word.start]
        parts.append(re.sub(r"\b([Aa])n?( +)$", rf"\1{article_ending}\2", preceding))
        parts.append(synonym.capitalize() if word.text[0].isupper() else synonym)
        position = word.stop
    return "".join([*parts, text[position:]])
