"""Aggregate the annotations of each task into one label, by majority vote.

The readers of Label Studio and Prodigy share this.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from tamis.data.cells import replace_surrogates, value_as_text
from tamis.data.source import Source
from tamis.errors import plural

Choice = tuple[str, ...]
"""The classes that one annotation gives a task."""


def as_choice(value: Any) -> Choice:
    """Convert a JSON value, which is one class or a list of them, to distinct class names."""
    texts = map(value_as_text, value if isinstance(value, list) else [value])
    return tuple(dict.fromkeys(replace_surrogates(text) for text in texts if text))


def as_objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in what should be a JSON list of objects, and ignore anything else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def vote_on_labels(
    name: str, tasks: Sequence[Sequence[Choice]], source: Source, *, multi_label: bool = False
) -> pl.Series:
    """Return a label for each task from its annotations, or null if it has none or they are tied.

    If any annotation has several classes, each label is the list of the classes that more than
    half of the task's annotations have.
    """
    multi_label = multi_label or any(len(choice) > 1 for task in tasks for choice in task)
    if not multi_label:
        tasks = [[choice for choice in task if choice] for task in tasks]
    vote = _vote_per_class if multi_label else _vote_for_one_class
    labels = [vote(task) for task in tasks]
    ties = sum(1 for task, label in zip(tasks, labels, strict=True) if task and label is None)
    if ties:
        source.notes.append(
            f"Left {plural(ties, 'task')} of {source.name} unlabelled, since no answer has more "
            "votes than the others."
        )
    dtype = pl.List(pl.String) if multi_label else pl.String
    return pl.Series(replace_surrogates(name), labels, dtype)


def add_label_columns(frame: pl.DataFrame, labels: Iterable[pl.Series]) -> pl.DataFrame:
    """Append label columns. A data column with the same name is renamed to `data.NAME`."""
    label_columns = {column.name: column for column in labels}
    data_columns = {
        f"data.{column.name}" if column.name in label_columns else column.name: column
        for column in frame.iter_columns()
    }
    return pl.DataFrame(data_columns | label_columns)


def _vote_for_one_class(choices: Sequence[Choice]) -> str | None:
    top_two = Counter(choice[0] for choice in choices).most_common(2)
    is_tied = len(top_two) == 2 and top_two[0][1] == top_two[1][1]
    if not top_two or is_tied:
        return None
    return top_two[0][0]


def _vote_per_class(choices: Sequence[Choice]) -> list[str] | None:
    """Return the classes with a majority. The list is empty only if a majority chose no class."""
    half = len(choices) / 2
    votes = Counter(name for choice in choices for name in choice)
    winners = [name for name, count in votes.items() if count > half]
    return winners if winners or choices.count(()) > half else None
