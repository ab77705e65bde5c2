"""Columns that cannot be relied on: those that share a header, or that a shard lacks."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import polars as pl

from tamis.data.cells import as_text, is_blank
from tamis.data.column_names import format_option, look_up, normalise_name
from tamis.data.source import Source
from tamis.errors import TamisError, quoted


def record_ambiguous_columns(frame: pl.DataFrame, source: Source, asked: Collection[str]) -> None:
    """Keep in `source` the columns that share a header, differ, and are not told apart."""
    by_case = defaultdict[str, list[str]](list)
    for name in frame.columns:
        by_case[normalise_name(name)].append(name)
    groups = [names for names in by_case.values() if names[1:] and set(names).isdisjoint(asked)]
    for first, later in source.duplicate_headers.items():
        if not any(look_up([first_duplicate_name(first), *later], name) for name in asked):
            groups.append([name for name in (first, *later) if name in frame.columns])
    source.ambiguous_columns = [names for names in groups if _differ(frame, names)]


def first_duplicate_name(name: str) -> str:
    """What to call the first of the columns that have one header, beside `NAME_2`."""
    return f"{name}_1"


def check_unambiguous(source: Source, role: str, names: Sequence[str]) -> None:
    """Stop if the columns `names`, which are about to have `role`, may be the wrong ones."""
    for group in source.ambiguous_columns:
        if not set(group).isdisjoint(names):
            shown = [
                first_duplicate_name(one) if one in source.duplicate_headers else one
                for one in group
            ]
            choices = " or ".join(format_option(role, name) for name in shown[:4])
            every = " ".join(format_option(role, name) for name in shown)
            several = f" For several labels to a row, give {every}." if role == "label" else ""
            raise TamisError(
                f"{source.name} has {len(group)} columns called {quoted(group[:1])}. "
                f"Choose with {choices}.{several}"
            )
    for gap in source.gaps:
        if gap.column not in names or (len(names) > 1 and not set(gap.others).isdisjoint(names)):
            continue
        lacks = f"{gap.shard} has no column {quoted([gap.column])}, as other files do"
        if gap.others:
            raise TamisError(
                f"{lacks}, but has {quoted(gap.others)}. Give the column one name in all files, "
                "or leave the file out."
            )
        if gap.usual:
            raise TamisError(f"{lacks}. Add it, or leave the file out.")


def _differ(frame: pl.DataFrame, names: Sequence[str]) -> bool:
    """A join repeats whole columns, and then the first is as good as any."""
    later = (frame[name] for name in names[1:] if not is_blank(frame[name]).all())
    return any(not as_text(column).equals(as_text(frame[names[0]])) for column in later)
