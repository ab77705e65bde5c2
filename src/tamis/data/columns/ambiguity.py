"""Refuse columns that may be the wrong ones: those that share a header, or that a shard lacks."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.column_names import format_option, look_up, normalise_name
from tamis.data.source import Source
from tamis.errors import TamisError, quoted

_MAX_CHOICES_SHOWN = 4


def record_ambiguous_columns(frame: pl.DataFrame, source: Source, named: Collection[str]) -> None:
    """Record in `source` each set of columns that share a header but differ in content.

    A set is not ambiguous if `named`, the columns that the user named, picks out one of them.
    """
    by_name = defaultdict[str, list[str]](list)
    for name in frame.columns:
        by_name[normalise_name(name)].append(name)
    groups = [
        group for group in by_name.values() if len(group) > 1 and set(group).isdisjoint(named)
    ]
    for first, later in source.duplicate_headers.items():
        numbered_names = [first_duplicate_name(first), *later]
        if not any(look_up(numbered_names, name) for name in named):
            groups.append([name for name in (first, *later) if name in frame.columns])
    source.ambiguous_columns = [group for group in groups if _have_different_content(frame, group)]


def first_duplicate_name(name: str) -> str:
    """Return `NAME_1`, by which users choose the first of several columns with one header."""
    return f"{name}_1"


def check_unambiguous(source: Source, role: str, names: Sequence[str]) -> None:
    """Raise if the columns `names`, which are about to get `role`, may be the wrong ones."""
    for group in source.ambiguous_columns:
        if not set(group).isdisjoint(names):
            raise _duplicate_header_error(source, role, group)
    for missing in source.missing_columns:
        if missing.column not in names:
            continue
        if len(names) > 1 and not set(missing.alternatives).isdisjoint(names):
            # The user named the column by both of its names.
            continue
        cause = f"{missing.shard} has no column {quoted([missing.column])}, as other files do"
        if missing.alternatives:
            raise TamisError(
                f"{cause}, but has {quoted(missing.alternatives)}. Give the column one name in all "
                "files, or leave the file out."
            )
        if missing.is_usually_filled:
            raise TamisError(f"{cause}. Add it, or leave the file out.")


def _duplicate_header_error(source: Source, role: str, group: Sequence[str]) -> TamisError:
    names = [
        first_duplicate_name(name) if name in source.duplicate_headers else name for name in group
    ]
    options = [format_option(role, name) for name in names]
    message = (
        f"{source.name} has {len(group)} columns called {quoted(group[:1])}. "
        f"Choose with {' or '.join(options[:_MAX_CHOICES_SHOWN])}."
    )
    if role == "label":
        message += f" For several labels to a row, give {' '.join(options)}."
    return TamisError(message)


def _have_different_content(frame: pl.DataFrame, names: Sequence[str]) -> bool:
    """Return whether the choice matters. A join repeats whole columns, and then it does not."""
    others = (frame[name] for name in names[1:] if not is_blank(frame[name]).all())
    return any(not as_text(column).equals(as_text(frame[names[0]])) for column in others)
