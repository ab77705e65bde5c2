"""Column names: the ones that have a meaning, and finding the one that a user typed."""

import shlex
from collections.abc import Collection, Iterable, Sequence

from tamis.errors import TamisError, quoted, shortened

TEXT_NAMES = ("text", "title", "subject", "abstract", "body")
TITLE_NAMES = ("title", "subject", "headline")
LABEL_NAME = "label"
SOURCE_ROW_COLUMN, AUGMENTED_COLUMN = "source_row", "augmented"
"""The columns by which `prepare --augment` marks its copies."""


def normalise_name(name: str) -> str:
    """A name without the differences that people do not mean: letter case and spacing."""
    return " ".join(name.split()).casefold()


def look_up(columns: Collection[str], name: str) -> str | None:
    """The column called `name`: exactly, or else the only one that differs just in case."""
    if name in columns:
        return name
    alike = [column for column in columns if normalise_name(column) == normalise_name(name)]
    return alike[0] if len(alike) == 1 else None


def find_first_column(columns: Collection[str], names: Iterable[str]) -> str | None:
    """The column of the first of `names` that has one."""
    return next(filter(None, (look_up(columns, name) for name in names)), None)


def find_column(columns: Collection[str], name: str, source: str) -> str:
    found = look_up(columns, name)
    if found is None:
        raise TamisError(
            f"{source} has no column {quoted([name])}. Its columns are {quoted(columns, 12)}."
        )
    return found


def format_option(role: str, name: str) -> str:
    """The option that gives a column or a sheet its role, as it can be typed in a shell."""
    name = shortened(name, 200)
    if name.replace(".", "_").isidentifier():
        return f"--{role} {name}"
    return f"--{role} {shlex.quote(name)}" if set(name) & set('"$`\\!') else f'--{role} "{name}"'


def unused_prefix(wanted: Sequence[str], taken: Collection[str]) -> str:
    """What to put before the `wanted` names so that none is in use: nothing, or `new_`."""
    used, prefix = set(map(normalise_name, taken)), ""
    while any(normalise_name(prefix + name) in used for name in wanted):
        prefix += "new_"
    return prefix


def unnamed(place: int) -> str:
    """The name of a column that has no header, counted from 0."""
    return f"column_{place + 1}"


def is_unnamed(name: str) -> bool:
    return name.startswith("column_") and name.removeprefix("column_").isdigit()
