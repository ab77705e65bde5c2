"""Apply the contextual rules of a Brill tagger (Brill 1995) by table look-up.

A sentence is a flat list of *cells*: word, tag, word, tag, and so on. Rules that test the same
cells share one dict, so each word needs a few look-ups instead of a test of every rule.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

# The cells that each rule template tests: a (w)ord or (t)ag, at an offset from the current word.
# Of alternatives separated by "|", one must match.
_TEMPLATES = {
    "CURWD": "w0",
    "PREVWD": "w-1",
    "NEXTWD": "w1",
    "PREV1OR2WD": "w-1 | w-2",
    "PREVTAG": "t-1",
    "NEXTTAG": "t1",
    "PREV2TAG": "t-2",
    "NEXT2TAG": "t2",
    "PREV1OR2TAG": "t-1 | t-2",
    "NEXT1OR2TAG": "t1 | t2",
    "PREV1OR2OR3TAG": "t-1 | t-2 | t-3",
    "SURROUNDTAG": "t-1 t1",
    "PREVBIGRAM": "t-2 t-1",
    "NEXTBIGRAM": "t1 t2",
    "LBIGRAM": "w-1 w0",
    "RBIGRAM": "w0 w1",
    "WDPREVTAG": "t-1 w0",
    "WDNEXTTAG": "w0 t1",
    "WDAND2AFT": "w0 w2",
    "WDAND2TAGBFR": "t-2 w0",
    "WDAND2TAGAFT": "w0 t2",
}
_MAX_OFFSET = 3
_WINDOW_CELLS = 2 * (2 * _MAX_OFFSET + 1)
_ANY_TAG = "*"
# Brill's word and tag for a position beyond the sentence.
_PADDING = ["STAART"] * (2 * _MAX_OFFSET)

_Lookup: TypeAlias = tuple[Callable[[list[str]], Any], dict[Any, tuple[int, str]]]
"""A function that picks cells from a window, and a dict from those to a rule's number and tag."""


class BrillRules:
    """Contextual rules, each of which is: old tag, new tag, template, and the values to match."""

    def __init__(self, rules: Iterable[Sequence[str]]) -> None:
        rules = list(rules)
        old_tags = {old_tag for old_tag, *_ in rules}
        self._lookups = {tag: _build_lookups(rules, tag) for tag in old_tags}

    def retag(self, tagged: Sequence[Sequence[str]]) -> list[str]:
        """Retag (word, tag) pairs from left to right. The last matching rule wins."""
        cells = [*_PADDING, *(cell for pair in tagged for cell in pair), *_PADDING]
        any_tag_lookups = self._lookups.get(_ANY_TAG, [])
        for position, (_, tag) in enumerate(tagged):
            window = cells[2 * position : 2 * position + _WINDOW_CELLS]
            last_match = (-1, tag)
            for pick_cells, rules in self._lookups.get(tag, any_tag_lookups):
                match = rules.get(pick_cells(window))
                if match and match > last_match:
                    last_match = match
            cells[len(_PADDING) + 2 * position + 1] = last_match[1]
        return cells[len(_PADDING) + 1 : -len(_PADDING) : 2]


def _build_lookups(rules: list[Sequence[str]], tag: str) -> list[_Lookup]:
    """Index the rules that can change `tag` by the cells that they test."""
    tables: dict[tuple[int, ...], dict[Any, tuple[int, str]]] = {}
    for number, (old_tag, new_tag, template, *values) in enumerate(rules):
        if old_tag not in (tag, _ANY_TAG):
            continue
        for alternative in _TEMPLATES[template].split("|"):
            indices = tuple(map(_cell_index, alternative.split()))
            # `itemgetter` returns a tuple only for several indices.
            key = values[0] if len(indices) == 1 else tuple(values)
            tables.setdefault(indices, {})[key] = number, new_tag
    return [(itemgetter(*indices), table) for indices, table in tables.items()]


def _cell_index(cell: str) -> int:
    """Return the index in a window of a cell such as "w0" or "t-2"."""
    word_index = 2 * (_MAX_OFFSET + int(cell[1:]))
    return word_index + 1 if cell[0] == "t" else word_index
