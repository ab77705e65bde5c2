"""The column names that have a special meaning, and matching the names that users type."""

import shlex
from collections.abc import Collection, Iterable, Sequence

from tamis.errors import TamisError, quoted, shorten

TEXT_NAMES = ("text", "title", "subject", "abstract", "body")
TITLE_NAMES = ("title", "subject", "headline")
LABEL_NAME = "label"
# `prepare --augment` adds these two columns, to mark its synthetic rows and link them to originals.
SOURCE_ROW_COLUMN = "source_row"
AUGMENTED_COLUMN = "augmented"

_SPECIAL_IN_DOUBLE_QUOTES = set('"$`\\!')


def normalise_name(name: str) -> str:
    """Fold a name's letter case and collapse its white space."""
    return " ".join(name.split()).casefold()


def look_up(columns: Collection[str], name: str) -> str | None:
    """Return the column called `name`, or else the only one that differs in case or spacing."""
    if name in columns:
        return name
    matches = [column for column in columns if normalise_name(column) == normalise_name(name)]
    return matches[0] if len(matches) == 1 else None


def find_first_column(columns: Collection[str], names: Iterable[str]) -> str | None:
    """Look up each of `names` in turn, and return the first column that matches."""
    return next(filter(None, (look_up(columns, name) for name in names)), None)


def find_column(columns: Collection[str], name: str, source: str) -> str:
    """Look up a column that must exist. `source` names the table in the error."""
    column = look_up(columns, name)
    if column is None:
        raise TamisError(
            f"{source} has no column {quoted([name])}. Its columns are {quoted(columns, 12)}."
        )
    return column


def format_option(option: str, name: str) -> str:
    """Format an option that names a column or a sheet, ready for a shell: `--text "My notes"`."""
    name = shorten(name, 200)
    if name.replace(".", "_").isidentifier():
        return f"--{option} {name}"
    if _SPECIAL_IN_DOUBLE_QUOTES.intersection(name):
        return f"--{option} {shlex.quote(name)}"
    return f'--{option} "{name}"'


def unused_prefix(new_names: Sequence[str], existing: Collection[str]) -> str:
    """Return the prefix that keeps all `new_names` from clashing: "", "new_", "new_new_"..."""
    used = set(map(normalise_name, existing))
    prefix = ""
    while any(normalise_name(prefix + name) in used for name in new_names):
        prefix += "new_"
    return prefix


def default_column_name(index: int) -> str:
    """Return the name for a column without a header: `column_1` for index 0."""
    return f"column_{index + 1}"


def is_default_column_name(name: str) -> bool:
    """Return whether a name has the form that `default_column_name` gives."""
    return name.startswith("column_") and name.removeprefix("column_").isdigit()
