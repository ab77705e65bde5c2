"""What the exports of annotation tools share: several answers to a task become one label."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from tamis.data.cells import value_as_text
from tamis.data.source import Source
from tamis.errors import counted

Choice = tuple[str, ...]
"""The classes that one annotation gives a task."""


def choice_of(values: Any) -> Choice:
    """From a list of classes or a single one, whatever their type in JSON."""
    texts = map(value_as_text, values if isinstance(values, list) else [values])
    return tuple(dict.fromkeys(_valid(text) for text in texts if text))


def objects_in(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def voted_labels(
    name: str, tasks: Sequence[Sequence[Choice]], source: Source, *, multi_label: bool = False
) -> pl.Series:
    """A label for each task from its annotations, or null if it has none or they are tied.

    If any annotation has several classes, labels are lists of those that most annotations have.
    """
    multi_label = multi_label or any(len(choice) > 1 for task in tasks for choice in task)
    votes = tasks if multi_label else [list(filter(None, task)) for task in tasks]
    labels = [(_majority if multi_label else _plurality)(task) for task in votes]
    if tied := sum(bool(task) and label is None for task, label in zip(votes, labels, strict=True)):
        source.notes.append(
            f"Left {counted(tied, 'task')} of {source.name} unlabelled, since no answer has more "
            "votes than the others."
        )
    return pl.Series(_valid(name), labels, pl.List(pl.String) if multi_label else pl.String)


def _plurality(choices: Sequence[Choice]) -> str | None:
    ranked = Counter(choice[0] for choice in choices).most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
        return None
    return ranked[0][0]


def _majority(choices: Sequence[Choice]) -> list[str] | None:
    votes = Counter(name for choice in choices for name in choice)
    chosen = [name for name, count in votes.items() if count > len(choices) / 2]
    return chosen if chosen or choices.count(()) > len(choices) / 2 else None


def with_labels(frame: pl.DataFrame, labels: Iterable[pl.Series]) -> pl.DataFrame:
    """A column of the data that has the name of a label makes way, as `data.NAME`."""
    columns = {column.name: column for column in labels}
    kept = {(f"data.{c.name}" if c.name in columns else c.name): c for c in frame.iter_columns()}
    return pl.DataFrame(kept | columns)


def _valid(text: str) -> str:
    """Half of a surrogate pair can be spelt in JSON, but is no text."""
    return text.encode(errors="replace").decode()
