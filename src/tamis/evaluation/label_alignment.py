"""Line a table's labels up with a model's classes."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from tamis.data.labels.spellings import class_key, spelling_key
from tamis.data.source import Source
from tamis.errors import TamisError, quoted
from tamis.model.decision import Decision
from tamis.model.targets import Targets, encode_labels


def align_labels(labels: pl.Series, decision: Decision, source: Source) -> Targets:
    """Labels numbered as the model numbers its classes, with those that it lacks after them."""
    rows = labels.to_list()
    if labels.dtype == pl.List and not decision.multi_label:
        raise TamisError(
            f"{source.name} has lists of labels, but the model gives one class. Give each row one."
        )
    if decision.multi_label and labels.dtype != pl.List:
        rows = [[label] for label in rows]
    given, known = encode_labels(rows, tables=False), decision.classes.tolist()
    numbers = _numbers(given.classes.tolist(), known)
    unseen = given.classes[numbers < 0].tolist()
    if unseen and len(unseen) == numbers.size:
        raise TamisError(
            f"No label in {source.name} ({quoted(unseen, 3)}) is one of the model's classes "
            f"({quoted(known, 3)}). Check the label column and the model."
        )
    if unseen:
        source.notes.append(f"The model has no class {quoted(unseen, 5)}, so those rows are wrong.")
    return given.renumber(numbers, decision.classes)


def _numbers(labels: list[Any], classes: list[Any]) -> np.ndarray:
    """Each label's class, or -1. A class may be 1 in Parquet, "1.0" in CSV, or in another case."""
    numbers: dict[Any, int] = {}
    for key in (class_key, spelling_key, str):
        alike = Counter(key(str(name)) for name in classes)
        unique = {key(str(c)): at for at, c in enumerate(classes) if alike[key(str(c))] == 1}
        numbers |= {one: unique[key(str(one))] for one in labels if key(str(one)) in unique}
    return np.array([numbers.get(label, -1) for label in labels], np.int64)
