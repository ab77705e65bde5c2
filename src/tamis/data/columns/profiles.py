"""Profile each column of a table from a sample of its cells, whose size is bounded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from tamis.data.cells import NUMBER_PATTERN, as_text, holds_structs, with_safe_name
from tamis.data.name_hints import Hint, name_hint

_Rows = TypeVar("_Rows", pl.DataFrame, pl.Series, list[object])

_MAX_SAMPLE_ROWS = 5_000
_MIN_SAMPLE_ROWS = 100
_MAX_SAMPLE_CELLS = 500_000
# Patterns are matched against this many cells of a column, and this many characters of a cell.
_CELLS_MATCHED = 200
_CHARACTERS_MATCHED = 200
_MAX_FEW_VALUES = 20

# A word, or about as much text in a script that has no spaces.
WORD_PATTERN = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}|\S*\p{L}\S*"
)
# [0-9] is used because it compiles many times faster than the Unicode class \d.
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
_JOB_TITLES = (
    "manager|director|engineer|analyst|officer|president|assistant|consultant|specialist|"
    "developer|teacher|nurse|executive|intern|ceo|cto|cfo|vp"
)
_CELL_PATTERNS = {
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
    "salutation": rf"(?i)^(?:(?:{_SALUTATIONS})\.? ?)+$|^(?:[a-z]+ ){{0,3}}(?:{_JOB_TITLES})$",
}


@dataclass(frozen=True)
class ColumnProfile:
    """What a sample of a column's cells shows."""

    name: str
    hint: Hint | None
    """What the name suggests."""
    rows: int
    """The size of the sample."""
    filled: int
    """How many of its cells are not blank."""
    distinct: int
    """How many different values those have."""
    mean_words: float
    """The mean number of words at the start of a cell. 0 for numbers, ids, dates and addresses."""
    cannot_be_classes: bool
    """Whether it holds dates, addresses, JSON objects or fractions."""
    is_numbers: bool
    is_lists: bool
    is_markup: bool
    is_names: bool
    """Whether it holds names of people, firms or places, or lists of authors or keywords."""
    is_personal_titles: bool
    """Whether it holds people's titles, such as Ms, Dr or Sales Manager."""

    @property
    def is_categorical(self) -> bool:
        """Whether each value occurs at least twice on average."""
        return self.distinct <= self.filled / 2

    @property
    def has_few_values(self) -> bool:
        """Whether the same few values recur, as those of a drop-down list do."""
        return self.is_categorical and self.distinct <= _MAX_FEW_VALUES


def sample_evenly(rows: _Rows, max_rows: int = _MAX_SAMPLE_ROWS) -> _Rows:
    """Take evenly spaced rows. The first rows would not do: files are often sorted by class."""
    return rows[:: len(rows) // max_rows + 1]


def profile_columns(frame: pl.DataFrame, names: Sequence[str]) -> list[ColumnProfile]:
    """Return a profile for each of the columns `names`."""
    if not names:
        return []
    sample_size = min(_MAX_SAMPLE_ROWS, max(_MAX_SAMPLE_CELLS // len(names), _MIN_SAMPLE_ROWS))
    # The sample is random, because a fixed step could coincide with classes that alternate.
    sample = frame.sample(sample_size, seed=0) if frame.height > sample_size else frame
    columns = [sample[name] for name in names]
    statistics = _measure_columns(columns, sample.height)
    # A blank column has no statistics, and a `Counter` gives 0 for each of them.
    return [
        _build_profile(column, Counter(statistics.get(index, {})))
        for index, column in enumerate(columns)
    ]


def _measure_columns(columns: list[pl.Series], height: int) -> dict[int, Any]:
    """Return each column's counts and the share of its cells that match each pattern, by index.

    The columns are stacked and measured together, because each query has a fixed cost.
    """
    cell = pl.col("cell")
    cells = (
        pl.concat(map(_to_text_cells, columns))
        .to_frame("cell")
        .select(cell.str.strip_chars(), column=pl.int_range(pl.len()) // max(height, 1))
        .filter(cell != "")
    )
    # Both ends are compared, because different texts may open with the same greeting or header.
    ends = cell.str.head(_CHARACTERS_MATCHED) + cell.str.tail(_CHARACTERS_MATCHED)
    counts = cells.group_by("column").agg(
        filled=pl.len(), distinct=ends.str.to_lowercase().n_unique()
    )
    step = pl.len().over("column") // _CELLS_MATCHED + 1
    means = (
        cells.filter(pl.int_range(pl.len()).over("column") % step == 0)
        .with_columns(cell.str.head(_CHARACTERS_MATCHED))
        .select(
            "column",
            words=cell.str.count_matches(WORD_PATTERN),
            **{name: cell.str.contains(pattern) for name, pattern in _CELL_PATTERNS.items()},
        )
        .group_by("column")
        .mean()
    )
    return counts.join(means, "column").rows_by_key("column", named=True, unique=True)


def _to_text_cells(column: pl.Series) -> pl.Series:
    if holds_structs(column.dtype):
        # Objects are profiled through the columns of their dotted paths, so they count as blank.
        return pl.repeat("", column.len(), eager=True)
    if column.dtype == pl.List(pl.String):
        return with_safe_name(column).list.join(" ")
    return as_text(column)


def _build_profile(column: pl.Series, statistics: Mapping[str, Any]) -> ColumnProfile:
    words = statistics["words"]
    is_numbers = statistics["number"] > 0.8
    is_dates = statistics["date"] > 0.8 and words < 5
    is_machine_data = is_dates or statistics["address"] > 0.8 or statistics["object"] > 0.8
    is_fractions = is_numbers and statistics["fraction"] > 0.2 and statistics["distinct"] > 10
    is_ids = words < 1.5 and statistics["digit"] > 0.8
    is_string_type = column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.List(pl.String))
    is_proper_nouns = statistics["lower"] < 0.3 and statistics["capitalised"] > 0.7 and words < 5.5
    return ColumnProfile(
        name=column.name,
        hint=name_hint(column.name),
        rows=column.len(),
        filled=statistics["filled"],
        distinct=statistics["distinct"],
        mean_words=words if is_string_type and not (is_machine_data or is_ids) else 0.0,
        cannot_be_classes=is_machine_data or is_fractions,
        is_numbers=is_numbers,
        is_lists=column.dtype == pl.List or statistics["list"] > 0.99,
        is_markup=statistics["markup"] > 0.5,
        is_names=is_proper_nouns or statistics["items"] > 0.6,
        is_personal_titles=statistics["salutation"] > 0.6,
    )
