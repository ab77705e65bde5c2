"""The contextual rules of Brill 1995, looked up by what they test and not tried one by one."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

# What each kind of rule reads, as (w)ords and (t)ags at distances. Of several ways, one is enough.
_TESTS = {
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
_REACH, _ANY_TAG = 3, "*"
_EDGE = ["STAART"] * (2 * _REACH)

_Lookup: TypeAlias = tuple[Callable[[list[str]], Any], dict[Any, tuple[int, str]]]
"""What to take from the cells around a word and, for each value, a rule's number and new tag."""


class Rules:
    def __init__(self, rules: Iterable[Sequence[str]]) -> None:
        """A rule is the old tag, the new one, a kind of test, and the values that it looks for."""
        rules = list(rules)
        self._lookups = {tag: _lookups(rules, tag) for tag in {old for old, *_ in rules}}

    def tags(self, tagged: Sequence[Sequence[str]]) -> list[str]:
        """For pairs of word and tag, from left to right. The last rule that fits a word wins."""
        cells = [*_EDGE, *(cell for pair in tagged for cell in pair), *_EDGE]
        general = self._lookups.get(_ANY_TAG, [])
        for at, (_, tag) in enumerate(tagged):
            around, best = cells[2 * at : 2 * (at + 2 * _REACH + 1)], (-1, tag)
            for take, table in self._lookups.get(tag, general):
                if (rule := table.get(take(around))) and rule > best:
                    best = rule
            cells[2 * (at + _REACH) + 1] = best[1]
        return cells[len(_EDGE) + 1 : -len(_EDGE) : 2]


def _lookups(rules: list[Sequence[str]], tag: str) -> list[_Lookup]:
    tables: dict[tuple[int, ...], dict[Any, tuple[int, str]]] = {}
    for number, (old, new, test, *values) in enumerate(rules):
        for way in _TESTS[test].split("|") if old in (tag, _ANY_TAG) else ():
            places = tuple(2 * (_REACH + int(one[1:])) + (one[0] == "t") for one in way.split())
            key = values[0] if len(places) == 1 else tuple(values)
            tables.setdefault(places, {})[key] = number, new
    return [(itemgetter(*places), table) for places, table in tables.items()]
