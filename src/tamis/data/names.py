"""Column names: the ones that have a meaning, and finding the one that a user typed."""

from collections.abc import Collection, Sequence

from tamis.errors import TamisError, quoted

TEXT_NAMES = ("text", "title", "subject", "abstract", "body")
LABEL_NAME = "label"


def plain(name: str) -> str:
    """A name without the differences that people do not mean: letter case and spacing."""
    return " ".join(name.split()).casefold()


def look_up(columns: Collection[str], name: str) -> str | None:
    """The column called `name`: exactly, or else the only one that differs just in case."""
    if name in columns:
        return name
    alike = [column for column in columns if plain(column) == plain(name)]
    return alike[0] if len(alike) == 1 else None


def find_column(columns: Collection[str], name: str, source: str) -> str:
    found = look_up(columns, name)
    if found is None:
        raise TamisError(
            f"{source} has no column {quoted([name])}. Its columns are {quoted(columns, 12)}."
        )
    return found


def free_names(wanted: Sequence[str], taken: Collection[str]) -> list[str]:
    """`wanted`, all with the same suffix (`_2`, `_3`...) if any of them is already in use."""
    used = {plain(name) for name in taken}
    names, number = list(wanted), 1
    while not used.isdisjoint(map(plain, names)):
        number += 1
        names = [f"{name}_{number}" for name in wanted]
    return names
