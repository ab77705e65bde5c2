"""What each column of a table holds, judged from a bounded sample of its cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from tamis.data.cells import NUMBER_PATTERN, as_text
from tamis.data.name_hints import Hint, name_hint

_Rows = TypeVar("_Rows", pl.DataFrame, pl.Series, list[object])
_SAMPLE_ROWS, _FEWEST_ROWS, _SAMPLE_CELLS = 5_000, 100, 500_000
_CELLS_MATCHED, _CHARACTERS_READ, _FEW_VALUES = 200, 200, 20
WORD = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}|\S*\p{L}\S*"
)
# Classes of ASCII characters compile many times faster than those of Unicode.
_DATE = "|".join(
    [
        r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]:[0-9]{2}",  # 2024-01-31, 9:30
        r"[0-9][a-z.]{0,2},? [^ ]+ [0-9]{4}|[0-9]-[^ -]{3}-[0-9]{2}",  # 31st May 2024, 31-May-24
        r"[^ ] [0-9]{1,2}[a-z]{0,2}, [0-9]{4}",  # May 31, 2024
        r"^4[0-9]{4}$",  # Excel's day numbers
    ]
)
_SALUTATIONS = (
    "mr|mrs|ms|miss|mx|dr|prof|professor|doctor|sir|dame|madam|lady|lord|rev|herr|frau|divers|m|"
    "mme|mlle|monsieur|madame|sr|sra|srta|dra|señor|señora|sig|sig.ra|dott|dott.ssa|dhr|mevr|mw|"
    "pan|pani|bay|bayan|先生|女士|小姐"
)
_POSTS = (
    "manager|director|engineer|analyst|officer|president|assistant|consultant|specialist|"
    "developer|teacher|nurse|executive|intern|ceo|cto|cfo|vp"
)
_SHAPES = {
    "address": r"^(?:[a-z]+://|www\.|[^\s]+@[^\s]+\.)\S*$|^Mozilla/[0-9]",
    "date": _DATE,
    "number": NUMBER_PATTERN,
    "fraction": r"[.,][0-9]*[1-9]",
    "digit": r"[0-9]",
    "list": r"^\[.*\]$",
    "object": r'^\[?\{["\']',
    "markup": r"</[a-z]+>|^<[a-z]+[ >]",
    "items": r"^(?:[^;|.?!]{1,60}[;|]){2}|^(?:[^;,]{1,30}, [^;,]{1,30}; )",
    "lower": r"(?:^| )\p{Ll}|\p{Lo}",
    "capitalised": r"\p{Lu}\p{Ll}",
    "salutation": rf"(?i)^(?:(?:{_SALUTATIONS})\.? ?)+$|^(?:[a-z]+ ){{0,3}}(?:{_POSTS})$",
}


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    hint: Hint | None
    rows: int
    filled: int
    distinct: int
    mean_words: float
    """The mean number of words at the start of a cell. 0 for numbers, codes, dates, addresses."""
    measures: bool
    """Whether it holds dates, addresses or fractions, which name no class."""
    numbers: bool
    lists: bool
    markup: bool
    is_names: bool
    """Whether it holds names of people, firms or places, or lists of authors or keywords."""
    salutations: bool
    """Whether it holds people's titles, such as Ms, Dr or Sales Manager."""

    @property
    def repeats(self) -> bool:
        return self.distinct <= self.filled / 2

    @property
    def few(self) -> bool:
        """Whether the same few values recur, as those of a drop-down list do."""
        return self.repeats and self.distinct <= _FEW_VALUES


def sample_evenly(rows: _Rows, most: int = _SAMPLE_ROWS) -> _Rows:
    """Rows from all over a table: files are often sorted by class."""
    return rows[:: len(rows) // most + 1]


def profile_columns(frame: pl.DataFrame, names: Sequence[str]) -> list[ColumnProfile]:
    """All columns are measured as one, since each query has a cost of its own."""
    if not names:
        return []
    most = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(names), _FEWEST_ROWS))
    # A fixed step could fall in with a file whose classes take turns.
    sample = frame.sample(most, seed=0) if frame.height > most else frame
    columns = [sample[name] for name in names]
    cell, place = pl.col("cell"), pl.int_range(pl.len()) // max(sample.height, 1)
    cells = (
        pl.concat(map(_cells, columns))
        .to_frame("cell")
        .select(cell.str.strip_chars(), place=place)
        .filter(cell != "")
    )
    # Texts that open with the same greeting or header differ in their length or their end.
    value = (cell.str.head(_CHARACTERS_READ) + cell.str.tail(_CHARACTERS_READ)).str.to_lowercase()
    counts = cells.group_by("place").agg(filled=pl.len(), distinct=value.n_unique())
    step = pl.len().over("place") // _CELLS_MATCHED + 1
    means = (
        cells.filter(pl.int_range(pl.len()).over("place") % step == 0)
        .with_columns(cell.str.head(_CHARACTERS_READ))
        .select(
            "place",
            words=cell.str.count_matches(WORD),
            **{name: cell.str.contains(pattern) for name, pattern in _SHAPES.items()},
        )
        .group_by("place")
        .mean()
    )
    found = counts.join(means, "place").rows_by_key("place", named=True, unique=True)
    return [_profile(column, Counter(found.get(at, {}))) for at, column in enumerate(columns)]


def _cells(column: pl.Series) -> pl.Series:
    """Objects are judged by the columns of their dotted paths, and so count as empty."""
    if pl.Struct in (column.dtype, getattr(column.dtype, "inner", None)):
        return pl.repeat("", column.len(), eager=True)
    if column.dtype == pl.List(pl.String):
        return column.rename("cells").list.join(" ")
    return as_text(column)


def _profile(column: pl.Series, means: Mapping[str, Any]) -> ColumnProfile:
    words, numbers = means["words"], means["number"] > 0.8
    dates = means["date"] > 0.8 and words < 5
    measures = dates or means["address"] > 0.8 or means["object"] > 0.8
    fractions = numbers and means["fraction"] > 0.2 and means["distinct"] > 10
    codes = words < 1.5 and means["digit"] > 0.8
    textual = column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.List(pl.String))
    proper = means["lower"] < 0.3 and means["capitalised"] > 0.7 and words < 5.5
    return ColumnProfile(
        name=column.name,
        hint=name_hint(column.name),
        rows=column.len(),
        filled=means["filled"],
        distinct=means["distinct"],
        mean_words=words if textual and not (measures or codes) else 0.0,
        measures=measures or fractions,
        numbers=numbers,
        lists=column.dtype == pl.List or means["list"] > 0.99,
        markup=means["markup"] > 0.5,
        is_names=proper or means["items"] > 0.6,
        salutations=means["salutation"] > 0.6,
    )
