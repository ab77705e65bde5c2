"""Settle which columns hold the text and the labels, or say why that cannot be done."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from tamis.data.cells import NUMBER, as_text, is_blank
from tamis.data.names import LABEL_NAME, TEXT_NAMES, find_column, look_up, plain
from tamis.errors import TamisError, counted, quoted

_Rows = TypeVar("_Rows", pl.DataFrame, list[object])
_SAMPLE_ROWS, _FEWEST_ROWS, _SAMPLE_CELLS = 5_000, 100, 500_000
_WORD = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}|\S*\p{L}\S*"
)
_ADDRESS = r"^(?:\w+://|www\.|\S+@\S+\.)\S*$"
_DATE = "|".join(
    [
        r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d:\d\d",  # 2024-01-31, 9:30
        r"\d\w{0,2},? \w+\.?,? \d{4}|\d-\w{3}-\d\d",  # 31st January 2024, 31-Jan-24
        r"\w \d\d?\w{0,2}, \d{4}",  # January 31, 2024
        r"^4\d{4}$",  # Excel's day numbers
    ]
)


_SHAPES = {
    "address": _ADDRESS,
    "date": _DATE,
    "number": NUMBER,
    "fraction": r"[.,]\d*[1-9]",
    "digit": r"\d",
    "list": r"^\[.*\]$",
}


@dataclass(frozen=True)
class _Profile:
    name: str
    filled: int
    distinct: int
    words: float
    """The mean number of words in a cell. 0 for numbers, codes, dates and addresses."""
    measures: bool
    """Whether it holds dates, addresses or fractions, which name no class."""
    numbers: bool
    lists: bool

    @property
    def repeats(self) -> bool:
        return self.distinct <= self.filled / 2


def spaced(rows: _Rows, most: int = _SAMPLE_ROWS) -> _Rows:
    """Rows from all over a table: files are often sorted by class."""
    return rows[:: len(rows) // most + 1]


def choose_text(
    frame: pl.DataFrame, source: str, taken: Collection[str], *, optional: bool = False
) -> list[str]:
    """The columns with a text's usual names, else the one column of free text."""
    free = [name for name in frame.columns if name not in taken and plain(name) != LABEL_NAME]
    if named := [name for name in free if plain(name) in TEXT_NAMES]:
        return named
    every = _profiles(frame, free)
    if len(every) == 1 and not optional and not every[0].numbers:
        return free
    profiles = [p for p in every if p.words and not p.lists]
    prose = [p for p in profiles if p.words >= 2.5]
    varied = [p for p in profiles if not p.repeats]
    found = [p for p in prose if not p.repeats] or prose or ([] if optional else varied or profiles)
    if len(found) > 1:
        wordiest = max(found, key=lambda p: p.words).name
        raise TamisError(
            f"{source} has {len(found)} columns that could hold the text: "
            f"{quoted(p.name for p in found)}. "
            f"Choose with {_option('text', wordiest)}, which can be repeated."
        )
    if not found and not optional:
        raise TamisError(
            f"{source} has no column of text among {quoted(frame.columns, 12)}. "
            "Name one with --text."
        )
    return [p.name for p in found]


def choose_label(frame: pl.DataFrame, source: str, taken: Collection[str]) -> str:
    """The column named `label`, else the one column whose values look like classes."""
    free = [name for name in frame.columns if name not in taken]
    if (named := look_up(free, LABEL_NAME)) is not None:
        return named
    profiles = [p for p in _profiles(frame, free) if p.filled and not p.measures]
    several = [p for p in profiles if p.distinct > 1]
    found = (
        [p for p in several if p.lists or p.repeats]
        or [p for p in several if p.distinct < 0.9 * p.filled]
        or [p for p in several if p.words and p.filled <= 20]
        or [p for p in profiles if p.distinct == 1]
    )
    if len(found) > 1:
        listed = ", ".join(
            f"{quoted([p.name])} ({counted(p.distinct, 'value')})" for p in found[:8]
        )
        raise TamisError(
            f"{source} has {len(found)} columns that could hold the labels: {listed}. "
            f"Choose one with {_option('label', found[0].name)}."
        )
    if not found:
        empty = [name for name in free if is_blank(frame[name]).all()]
        raise TamisError(
            f"{source} has no column of labels among {quoted(frame.columns, 12)}"
            f"{f' (nothing is in {quoted(empty)})' if empty else ''}. "
            "Add one, or name it with --label."
        )
    return found[0].name


def match_fields(
    frame: pl.DataFrame, source: str, kinds: Mapping[str, str], taken: Collection[str] = ()
) -> dict[str, str]:
    """For each column that a model was trained on (with its kind), the column to read now."""
    found = {name: look_up(frame.columns, name) for name in kinds}
    texts = [name for name, kind in kinds.items() if kind == "text"]
    # A column that was known only by its place may have another place here.
    if len(texts) == 1 and (found[texts[0]] is None or texts[0].startswith("column_")):
        others = [column for name, column in found.items() if column and name != texts[0]]
        chosen = choose_text(frame, source, [*taken, *others])
        if len(chosen) > 1:
            raise TamisError(
                f"The model reads one text, and {source} has {quoted(chosen)}. Choose with "
                f"{_option('text', chosen[-1])}, or repeat that option to read several as one."
            )
        found[texts[0]] = chosen[0]
    return {
        name: column or find_column(frame.columns, name, source) for name, column in found.items()
    }


def _option(role: str, name: str) -> str:
    return f"--{role} {name if name.isidentifier() else quoted([name])}"


def _profiles(frame: pl.DataFrame, names: Sequence[str]) -> list[_Profile]:
    """All columns are measured as one, since each query has a cost of its own."""
    if not names:
        return []
    sample = spaced(frame, min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(names), _FEWEST_ROWS)))
    columns = [sample[name] for name in names]
    cells = pl.concat(map(as_text, columns)).str.strip_chars().str.head(200).to_frame("cell")
    cell, place = pl.col("cell"), pl.int_range(pl.len()) // max(sample.height, 1)
    marks = (
        cells.with_columns(place=place)
        .filter(cell != "")
        .select(
            "place",
            cell.str.to_lowercase(),
            words=cell.str.count_matches(_WORD),
            **{name: cell.str.contains(pattern) for name, pattern in _SHAPES.items()},
        )
    )
    means = marks.group_by("place").agg(
        pl.mean("words", *_SHAPES), filled=pl.len(), distinct=cell.n_unique()
    )
    found = means.rows_by_key("place", named=True, unique=True)
    return [_profile(column, Counter(found.get(at, {}))) for at, column in enumerate(columns)]


def _profile(column: pl.Series, means: Mapping[str, Any]) -> _Profile:
    words, numbers = means["words"], means["number"] > 0.8
    measures = means["address"] > 0.8 or (means["date"] > 0.8 and words < 5)
    fractions = numbers and means["fraction"] > 0.2 and means["distinct"] > 10
    codes = words < 1.5 and means["digit"] > 0.8
    return _Profile(
        name=column.name,
        filled=means["filled"],
        distinct=means["distinct"],
        words=0.0 if measures or codes or column.dtype != pl.String else words,
        measures=measures or fractions or column.dtype == pl.Struct,
        numbers=numbers,
        lists=column.dtype == pl.List or means["list"] > 0.99,
    )
