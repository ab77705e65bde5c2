"""Which rows of a training table must stay on one side of a split, and which are never scored."""

import numpy as np
import polars as pl

from tamis.data.cells import as_text, join_columns
from tamis.data.column_names import AUGMENTED_COLUMN, SOURCE_ROW_COLUMN, look_up
from tamis.data.folds import merge_groupings
from tamis.errors import counted
from tamis.evaluation.splits import DEFAULT_FOLDS
from tamis.features.near_duplicates import group_near_duplicates
from tamis.model.targets import Targets
from tamis.model.training.task import MIN_CALIBRATION_ROWS
from tamis.native.arrays import Bools, Int64s


def to_group_ids(column: pl.Series) -> Int64s:
    """Letter case and outer spaces do not part a group. A row with an empty cell is its own."""
    cells = as_text(column).str.strip_chars().str.to_lowercase().replace("", None)
    numbers = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return np.where(numbers > 0, numbers, numbers.size + 1 + np.arange(numbers.size))


def find_copy_columns(frame: pl.DataFrame) -> list[str]:
    """The two by which `prepare --augment` marks its copies, or none."""
    found = [look_up(frame.columns, name) for name in (SOURCE_ROW_COLUMN, AUGMENTED_COLUMN)]
    return [name for name in found if name] if all(found) else []


def find_copies(frame: pl.DataFrame) -> tuple[Bools, Int64s] | None:
    """Which rows are copies, and for each row the place of its source or else of its first copy."""
    if not (names := find_copy_columns(frame)):
        return None
    marks = as_text(frame[names[1]]).str.strip_chars().str.to_lowercase().fill_null("")
    copies, origins = (
        ~marks.is_in(["", "false", "0", "no"]).to_numpy(),
        to_group_ids(frame[names[0]]),
    )
    order = np.argsort(copies, kind="stable")
    _, firsts, places = np.unique(origins[order], return_index=True, return_inverse=True)
    sources = np.empty(copies.size, np.int64)
    sources[order] = order[firsts][places]
    return copies, np.where(copies, sources, np.arange(copies.size))


def drop_copies(frame: pl.DataFrame) -> pl.DataFrame:
    """To judge columns by: with copies, even an id repeats as a label does."""
    marked = find_copies(frame)
    if marked is None or marked[0].all():
        return frame
    return frame.filter(~marked[0]).drop(find_copy_columns(frame))


def merge_near_duplicate_groups(
    groups: Int64s,
    frame: pl.DataFrame,
    texts: list[str],
    targets: Targets,
    threads: int | None,
    notes: list[str],
) -> Int64s:
    """The groups, joined where `prepare --dedupe` would see duplicates, if folds stay possible."""
    near = group_near_duplicates(join_columns(frame, texts), threads)
    if (groups[near] == groups).all():
        return groups
    wider = merge_groupings(groups, near)
    before, after = (targets.take(np.unique(one, return_index=True)[1]) for one in (groups, wider))
    starved = (after.totals() < DEFAULT_FOLDS) & (before.totals() >= 4 * DEFAULT_FOLDS)
    if starved.any() or len(after.codes) < MIN_CALIBRATION_ROWS:
        if len(after.codes) < len(before.codes) / 2:
            notes.append(
                f"The texts follow only {counted(len(after.codes), 'pattern')}, too few to keep "
                "near duplicates together. Held-out scores hold for texts of those patterns alone."
            )
        return groups
    return wider
