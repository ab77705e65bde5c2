"""Near duplicates among the rows of one fit, such as a message under two ticket numbers.

A row that is held out while its copies are trained on makes a model look surer than it can be.
Unlabelled copies would likewise vouch for each other's pseudo-labels.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tamis.features.documents import Documents, count_documents, take_documents
from tamis.features.near_duplicates import group_near_duplicates
from tamis.features.settings import Field
from tamis.model.inputs import row_texts
from tamis.model.training.task import MIN_CALIBRATION_ROWS
from tamis.native.arrays import Int64s


def near_copies(
    labelled: Documents, pile: Documents | None, fields: Sequence[Field], threads: int | None
) -> tuple[Int64s | None, Documents | None]:
    """For each labelled row the first that it repeats, and the rows of `pile` that repeat none.

    The first is None where folds should not keep the copies together: if the rows to come are
    copies too, or if nothing is known of those and too few groups would be left to calibrate on.
    """
    if all(field.kind != "text" for field in fields):
        return None, pile
    tables = [labelled] if pile is None else [labelled, pile]
    texts = [text for table in tables for text in row_texts(table, fields)]
    count = count_documents(labelled)
    firsts, others = np.split(group_near_duplicates(texts, threads), [count])
    groups = np.unique(firsts).size
    if pile is None:
        return (firsts if MIN_CALIBRATION_ROWS <= groups < count else None), None
    are_new = np.mean(others >= count) > 0.5
    originals = np.flatnonzero(others == np.arange(others.size) + count)
    return (
        firsts if are_new and groups < count else None,
        take_documents(pile, originals) if originals.size else None,
    )
