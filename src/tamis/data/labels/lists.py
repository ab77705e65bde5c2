"""Cells of text that hold several labels: `a; b`, `a#b`, `[a, b]` or `["a", "b"]`."""

import ast
import json
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tamis.data.labels.spellings import class_key
from tamis.errors import TamisError, quoted

NO_SEPARATOR = "none"
"""As `--label-separator`, it says that every cell is one class."""

# Of those that part equally many cells, the first wins. SharePoint writes ;# and doccano #.
_MARKS = (";#", ";", "|", "#", "\n", "；", "、", ",", "，")
_COMMAS = (",", "，")
# These more often join the words of one name, so they are asked about and never assumed.
_DOUBTFUL_MARKS = ("/", "+", "&", " ")
_BRACKETS = ("[]", "{}", "()")
_LONGEST_CELL, _MOST_CELLS, _FEWEST_LONE_CELLS = 10_000, 5_000, 5
_FEWEST_COMBINATIONS = 3
_is_tag = re.compile(r"#?\w[\w:/.+#-]{0,100}").fullmatch
_Parted = dict[str, list[str]]
"""For each cell with several parts, their keys."""


@dataclass(frozen=True)
class ListStyle:
    """How a column writes lists. Lists with quoted items need none of these fields."""

    separator: str | None = None
    joiner: str | None = None
    """The separator with the spaces that the file puts around it. None if the user named it."""
    brackets: str | None = None
    """The two that enclose each list."""
    names: frozenset[str] = frozenset()
    """The keys of labels that are known to be one class, whatever marks they hold."""

    def split(self, cell: str) -> list[str]:
        if (items := _literal(cell)) is not None:
            return items
        if self.separator is None:
            return self._names_in(cell)
        if self.joiner is None:
            return (_inside(cell) if self.brackets else cell).split(self.separator)
        parts = self._rejoined(_parts(_inside(cell), self.separator), self.joiner)
        return [name for part in parts for name in self._names_in(part)]

    def _rejoined(self, parts: list[str], joiner: str) -> list[str]:
        """Neighbours that are one name, as in `Food, drink, Travel`, are put together again."""
        names, start = [], 0
        while start < len(parts):
            ends = range(min(start + 4, len(parts)), start + 1, -1)
            known = (end for end in ends if class_key(joiner.join(parts[start:end])) in self.names)
            end = next(known, start + 1)
            names.append(joiner.join(parts[start:end]))
            start = end
        return names

    def _names_in(self, cell: str) -> list[str]:
        return [cell] if class_key(cell) in self.names else _known_parts(cell, self.names) or [cell]


def detect_list_style(
    counts: Mapping[str, int],
    separator: str | None,
    where: str,
    classes: Collection[str] = (),
    *,
    tags: bool = False,
) -> ListStyle | None:
    """How cells with these counts list their labels, or None if each is one label.

    `classes` are known to be single labels. `where` names the column in an error, and `tags`
    says that its name is the word for tags.
    """
    if separator == "":
        raise TamisError(
            'The label separator is empty. Give the character between labels, such as ";".'
        )
    if separator == NO_SEPARATOR or not counts:
        return None
    # Rare cells change no majority, and a column of prose has as many cells as rows.
    cells = sorted(counts, key=lambda cell: (-counts[cell], cell))[:_MOST_CELLS]
    counts = {cell: counts[cell] for cell in cells if cell not in classes}
    pairs = {cell.strip()[:1] + cell.strip()[-1:] for cell in counts}
    brackets = pairs.pop() if len(pairs) == 1 and pairs.issubset(_BRACKETS) else None
    if separator is not None:
        return ListStyle(separator, brackets=brackets)
    known = frozenset(map(class_key, classes))
    literals = {cell: items for cell in counts if (items := _literal(cell)) is not None}
    has_quotes = any(items and re.search("[\"']", cell) for cell, items in literals.items())
    if has_quotes or (literals and len(literals) == len(counts)):
        return ListStyle(names=known)
    styles = [_style_with(mark, counts, known, brackets) for mark in _MARKS]
    if found := [one for one in styles if one is not None]:
        return max(found, key=lambda one: one[0])[1]
    for mark in (*_MARKS, *_DOUBTFUL_MARKS):
        _refuse_doubt(mark, counts, known, where)
    if spaced := _spaced_tags(counts, named=tags):
        raise _one_or_several(spaced[0], " ", where)
    return None


def _style_with(
    mark: str, counts: Mapping[str, int], known: frozenset[str], brackets: str | None
) -> tuple[int, ListStyle] | None:
    """If most of what `mark` parts also occurs alone: the rows that it parts, and their style."""
    parted, alone = _parted(mark, counts, known)
    if not parted or _are_decimals(parted):
        return None
    commonest = _inside(next(iter(parted))).strip().strip(mark)
    spaced = re.search(rf" ?{re.escape(mark)} ?", commonest)
    joiner = spaced[0] if spaced else mark
    # Inside square brackets, a comma needs no other evidence.
    sure = brackets == "[]" and mark == ","
    names = frozenset(alone)
    if mark in _COMMAS and not sure:
        names |= _compounds(parted, counts, alone)
    listed = {key for keys in parted.values() for key in keys}
    names -= {key for key in names - listed - known if _known_parts(key, names)}
    style = ListStyle(mark, joiner, brackets, names)
    parts = {cell: list(map(class_key, style.split(cell))) for cell in parted}
    uses = _uses({cell: keys for cell, keys in parts.items() if len(keys) > 1}, counts)
    most_names = sum(key in names for key in uses) > len(uses) / 2
    most_uses = sum(uses[key] for key in uses if key in names) > 0.75 * uses.total()
    if most_names or most_uses or sure:
        return sum(counts[cell] for cell in parted), style
    return None


def _known_parts(cell: str, names: frozenset[str]) -> list[str] | None:
    """People mix separators, so any of them counts between known classes."""
    for mark in _MARKS:
        if len(parts := _parts(cell, mark)) > 1 and names.issuperset(map(class_key, parts)):
            return parts
    return None


def _refuse_doubt(mark: str, counts: Mapping[str, int], known: frozenset[str], where: str) -> None:
    """Stop if cells could be lists, though too few of their parts occur alone to be sure."""
    parted, alone = _parted(mark, counts, known)
    if not parted or all(re.fullmatch(r"\d+,0+", cell.strip()) for cell in parted):
        return
    # The levels of a hierarchy and the words of a name keep their places. Labels do not.
    firsts = {keys[0] for keys in parted.values()}
    later = {key for keys in parted.values() for key in keys[1:]}
    moving, uses = (firsts | alone) & later, _uses(parted, counts)
    if mark in _DOUBTFUL_MARKS:
        of_classes = sum(alone.issuperset(keys) for keys in parted.values())
        also_alone = sum(uses[key] for key in alone & moving)
        doubt = of_classes > 2 and (of_classes > len(parted) / 2 or also_alone > uses.total() / 2)
    else:
        lone_cells = sum(counts[cell] == 1 for cell in parted)
        # Names such as "Cooks, Restaurant" share a word now and then.
        shared = moving & alone if mark in _COMMAS and len(parted) < len(counts) / 2 else moving
        doubt = (
            sum(uses[key] for key in moving) > uses.total() / 2
            or (len(shared) > 1 and lone_cells > max(len(parted) / 2, _FEWEST_LONE_CELLS))
            or (mark in (";", "\n") and not alone.isdisjoint(uses))
            or (_are_decimals(parted) and alone.issuperset(uses))
        )
    if doubt:
        raise _one_or_several(next(iter(parted)), mark, where)


def _spaced_tags(counts: Mapping[str, int], *, named: bool) -> list[str]:
    """The cells of several words, if those look like a helpdesk's tags and not like names.

    Tags are in lower case and combine freely. So do the words of `very good` and `very bad`,
    so one more sign is needed: underscores, the column's name, or longer combinations.
    """
    words = {cell: frozenset(cell.split()) for cell in counts}
    several = [cell for cell in counts if len(words[cell]) > 1]
    tagged = [cell for cell in several if cell.islower() and all(map(_is_tag, words[cell]))]
    if len(tagged) < max(_FEWEST_COMBINATIONS, 0.9 * len(several)):
        return []
    cells_with = Counter(word for found in words.values() for word in found)
    uses = _uses({cell: list(words[cell]) for cell in tagged}, counts)
    recurring = [word for word in uses if cells_with[word] > 1]
    if sum(uses[word] for word in recurring) <= 2 / 3 * uses.total():
        return []
    sets = set(words.values())
    extended = [one for one in sets if len(one) > 2 and sum(one - {w} in sets for w in one) > 1]
    free = len(extended) >= max(_FEWEST_COMBINATIONS, len(tagged) / 5)
    return tagged if named or free or any("_" in word for word in recurring) else []


def _one_or_several(cell: str, mark: str, where: str) -> TamisError:
    option = "$'\\n'" if mark == "\n" else f'"{mark}"'
    return TamisError(
        f"{quoted([cell])} in {where} could be one class or several. Give "
        f"--label-separator {option} for several, or --label-separator {NO_SEPARATOR} for one."
    )


def make_list_style(
    separator: str | None, joiner: str | None, brackets: str | None, classes: Collection[str]
) -> ListStyle:
    """That of a model's training file, for a file that is too small to show its own."""
    return ListStyle(separator, joiner or separator, brackets, frozenset(map(class_key, classes)))


def _parted(
    mark: str, counts: Mapping[str, int], known: frozenset[str]
) -> tuple[_Parted, set[str]]:
    """The cells that `mark` parts, and the keys of the labels that occur alone."""
    if not any(mark in cell for cell in counts):
        return {}, set()
    keys = {cell: list(map(class_key, _parts(_inside(cell), mark))) for cell in counts}
    alone = {parts[0] for parts in keys.values() if len(parts) == 1}
    return {cell: parts for cell, parts in keys.items() if len(parts) > 1}, alone | known


def _uses(parted: _Parted, counts: Mapping[str, int]) -> Counter[str]:
    uses = Counter[str]()
    for cell, keys in parted.items():
        uses.update(dict.fromkeys(keys, counts[cell]))
    return uses


def _compounds(parted: _Parted, counts: Mapping[str, int], alone: set[str]) -> set[str]:
    """A cell such as `Food, drink` is one name if its parts come again, and only together."""
    cells_of = defaultdict[str, set[str]](set)
    for cell, keys in parted.items():
        for key in keys:
            cells_of[key].add(cell)
    uses = _uses(parted, counts)
    return {
        class_key(_inside(cell))
        for cell, keys in parted.items()
        if alone.isdisjoint(keys)
        and uses[keys[0]] > 1
        and all(cells_of[key] == cells_of[keys[0]] for key in keys[1:])
    }


def _are_decimals(cells: Collection[str]) -> bool:
    """Whole numbers and halves, written with a decimal comma."""
    return all(re.fullmatch(r"-?\d+,(0+|5)", cell.strip()) for cell in cells)


def _parts(cell: str, mark: str) -> list[str]:
    # A # that ends a name, as in C# or C##Java, parts nothing.
    pieces = re.split(r"#(?!#|\s*$|\s*[;|,/])", cell) if mark == "#" else cell.split(mark)
    return [part for piece in pieces if (part := piece.strip())]


def _is_bracketed(cell: str) -> bool:
    cell = cell.strip()
    return cell[:1] + cell[-1:] in _BRACKETS and cell[0] not in cell[1:]


def _inside(cell: str) -> str:
    return cell.strip()[1:-1] if _is_bracketed(cell) else cell


def _literal(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python, NumPy, R or Label Studio's CSV export writes it."""
    cell = re.sub(r'^c\((".*")\)$', r"[\1]", cell.strip())
    if cell[:1] + cell[-1:] not in _BRACKETS or len(cell) > _LONGEST_CELL:
        return None
    if cell[0] != "[" and not re.search("[\"']", cell):
        return [] if len(cell) == 2 else None
    # NumPy prints its arrays with no commas, and Python would join those strings.
    python = re.sub(r"'\s+'", "', '", cell)
    if cell[0] == "{" and ":" not in cell:
        # A set has no order, and its text does.
        python = f"[{python[1:-1]}]"
    for parse, text in ((json.loads, cell), (ast.literal_eval, python)):
        try:
            with warnings.catch_warnings(action="ignore"):
                items = parse(text)
        except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            continue
        if isinstance(items, dict) and list(items) == ["choices"]:
            items = items["choices"]
        if isinstance(items, list | tuple) and all(isinstance(one, str | int) for one in items):
            return list(map(str, items))
    return None
