"""Prodigy's exports of text classification, as `db-out` writes them, with a row for each task."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from tamis.data.column_names import LABEL_NAME
from tamis.data.formats.annotation_votes import (
    Choice,
    choice_of,
    objects_in,
    voted_labels,
    with_labels,
)
from tamis.data.formats.json_rows import read_objects, table_of
from tamis.data.formats.sample import Sample
from tamis.data.source import Source

_Row = dict[str, Any]

_ANSWERS = ("accept", "reject", "ignore")
_MARKS = {"_input_hash", "_task_hash", "accept", "label"}
_OWN_KEYS = {"answer", "accept", "label", "options", "config", "spans", "tokens", "versions"}


def is_prodigy(sample: Sample) -> bool:
    records = sample.records
    answered = all(row.get("answer") in _ANSWERS and not _MARKS.isdisjoint(row) for row in records)
    return bool(records) and answered


def read_prodigy(source: Source) -> Iterator[pl.DataFrame]:
    rows = read_objects(source)
    asked = {name for row in rows for name in _asked(row)}
    by_text: dict[object, list[_Row]] = {}
    for place, row in enumerate(rows):
        # Without a hash, equal texts are one task only where each is asked about several labels.
        known = "_input_hash" in row or (len(asked) > 1 and "text" in row)
        key = repr((row.get("_input_hash"), row.get("text"))) if known else place
        by_text.setdefault(key, []).append(row)
    tasks = list(by_text.values())
    if len(asked) == 1 and not any("accept" in row for row in rows):
        labels = voted_labels(LABEL_NAME, list(map(_yes_or_no, tasks)), source)
    else:
        votes = [_choices(task) or _accepted(task, len(asked)) for task in tasks]
        none_fits = any(map(_allows_several, rows)) and any(() in task for task in votes)
        labels = voted_labels(LABEL_NAME, votes, source, multi_label=none_fits)
    data = [
        {"text": None}
        | {key: cell for key, cell in task[0].items() if key[:1] != "_" and key not in _OWN_KEYS}
        for task in tasks
    ]
    frame = table_of(data, source)
    if frame["text"].count():
        source.text_columns = ("text",)
    yield with_labels(frame, [labels])


def _asked(row: _Row) -> Choice:
    """The label that a yes-or-no question is about. Beside options, `label` is only a heading."""
    return () if "accept" in row else choice_of(row.get("label"))[:1]


def _yes_or_no(task: list[_Row]) -> list[Choice]:
    return [
        (name if row["answer"] == "accept" else f"not {name}",)
        for row in task
        for name in _asked(row)
        if row.get("answer") in ("accept", "reject")
    ]


def _choices(task: list[_Row]) -> list[Choice]:
    """The options that were ticked. A rejected choice does not say which class is right."""
    votes = []
    for row in task:
        if row.get("answer") == "accept" and "accept" in row:
            # Numbers are only the places of options, whose names are their texts.
            names = {
                str(option["id"]): option.get("text") or option["id"]
                for option in objects_in(row.get("options"))
                if isinstance(option.get("id"), int)
            }
            votes.append(choice_of([names.get(one, one) for one in choice_of(row["accept"])]))
    return votes


def _accepted(task: list[_Row], labels: int) -> list[Choice]:
    """One vote from the questions about each label. Rejections count only if they cover all."""
    balance = Counter[str]()
    for row in task:
        if row.get("answer") in ("accept", "reject"):
            balance.update(dict.fromkeys(_asked(row), 1 if row["answer"] == "accept" else -1))
    accepted = tuple(name for name, count in balance.items() if count > 0)
    rejected = sum(count < 0 for count in balance.values())
    return [accepted] if accepted or 0 < rejected == labels else []


def _allows_several(row: _Row) -> bool:
    config = row.get("config")
    several = isinstance(config, dict) and config.get("choice_style") == "multiple"
    return several or bool(_asked(row))
