"""Labels that are one class, though they are written differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache

from tamis.errors import quoted

# Marks that wrap a name only in pairs: the grade A* and the class C# keep theirs.
_PAIRS = {"**", "__", "``", '""', "''", "“”", "„“", "‘’", "«»", "「」", "()", "[]", "<>"}
_FINAL_MARKS = ".,;:!。，"
_WHOLE_NUMBER = re.compile(r"^([+-]?\d+)[.,]0{1,2}$|^([+-]?\d)(?:\.0+|(?:\.0+)?[eE]\+00)$")
_LONGEST_NAME, _MOST_REMEMBERED = 1_000, 10_000


def spelling_key(label: str) -> str:
    """Equal for labels that differ only in letter case, outer spaces or how accents are stored."""
    return unicodedata.normalize("NFC", label.strip().casefold())


@lru_cache(_MOST_REMEMBERED)
def class_key(label: str) -> str:
    """Like `spelling_key`, and also equal for `**Sports.**` and `sports`, or `1.0` and `1`."""
    return spelling_key(_bare(label))


def find_respellings(
    counts: Mapping[str, int], notes: list[str], classes: Collection[str] = ()
) -> dict[str, str]:
    """The labels that are to take their class's spelling, given how often each is used.

    That is the spelling in `classes`, or else the commonest, and one without marks if there is one.
    """
    uses = Counter[str]()
    for label, count in counts.items():
        uses[label.strip()] += count
    ranked = sorted(uses, key=lambda label: (_bare(label) == label, uses[label], label))
    names = {class_key(label): label for label in (*ranked, *classes)}
    exact = {spelling_key(name): name for name in classes}
    changes = {
        old: new
        for old in sorted(set(counts).difference(classes))
        if (new := exact.get(spelling_key(old)) or names[class_key(old)]) != old
    }
    if changes:
        merges = [f"{quoted([old])} as {quoted([new])}" for old, new in changes.items()]
        more = f", and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        notes.append(f"Merged spellings of the same label: read {', '.join(merges[:5])}{more}.")
    return changes


def _bare(label: str) -> str:
    """Without the punctuation that wraps it, and without the zero decimals of a whole number."""
    name, before = label.strip(), None
    while name != before and len(name) < _LONGEST_NAME:
        before, name = name, name.rstrip(_FINAL_MARKS).strip()
        if len(name) > 2 and name[0] + name[-1] in _PAIRS:
            name = name[1:-1].strip()
    if not any(map(str.isalnum, name)):
        return label.strip()
    return _WHOLE_NUMBER.sub(r"\1\2", name)
