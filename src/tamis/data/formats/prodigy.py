"""Read Prodigy's exports of text classification, as `db-out` writes them.

Each line is one answer: either to a yes-or-no question about one `label`, or to a multiple-choice
question, with the ticked options in `accept`. The result has a row for each text.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from tamis.data.column_names import LABEL_NAME
from tamis.data.formats.annotation_votes import (
    Choice,
    add_label_columns,
    as_choice,
    as_objects,
    vote_on_labels,
)
from tamis.data.formats.json_rows import build_frame, read_objects
from tamis.data.formats.sample import Sample
from tamis.data.source import Source

_Row = dict[str, Any]

_ANSWERS = ("accept", "reject", "ignore")
# Beside an `answer`, any of these keys identifies an export of Prodigy.
_SIGNATURE_KEYS = {"_input_hash", "_task_hash", "accept", "label"}
# Prodigy's own keys, besides those that start with an underscore.
_TOOL_KEYS = {"answer", "accept", "label", "options", "config", "spans", "tokens", "versions"}


def is_prodigy(sample: Sample) -> bool:
    """Return whether a file's first rows are all answers in Prodigy's format."""
    rows = sample.json_objects
    return bool(rows) and all(
        row.get("answer") in _ANSWERS and not _SIGNATURE_KEYS.isdisjoint(row) for row in rows
    )


def read_prodigy(source: Source) -> Iterator[pl.DataFrame]:
    """Read an export as a single batch, with the answers about each text combined by vote."""
    rows = read_objects(source)
    label_count = len({name for row in rows for name in _question_label(row)})
    tasks = _group_by_text(rows, label_count)
    if label_count == 1 and not any("accept" in row for row in rows):
        labels = vote_on_labels(LABEL_NAME, list(map(_binary_votes, tasks)), source)
    else:
        votes = [_choice_votes(task) or _one_vs_rest_votes(task, label_count) for task in tasks]
        # Where several classes are allowed, choosing none is a valid answer.
        has_empty_answers = any(map(_allows_several, rows)) and any(() in task for task in votes)
        labels = vote_on_labels(LABEL_NAME, votes, source, multi_label=has_empty_answers)
    frame = build_frame([_extract_data(task[0]) for task in tasks], source)
    if frame["text"].count():
        source.text_columns = ("text",)
    yield add_label_columns(frame, [labels])


def _group_by_text(rows: list[_Row], label_count: int) -> list[list[_Row]]:
    tasks: dict[object, list[_Row]] = {}
    for index, row in enumerate(rows):
        # Without a hash, equal texts are one task only if texts are asked about several labels.
        can_group = "_input_hash" in row or (label_count > 1 and "text" in row)
        key = repr((row.get("_input_hash"), row.get("text"))) if can_group else index
        tasks.setdefault(key, []).append(row)
    return list(tasks.values())


def _extract_data(row: _Row) -> _Row:
    """Return the user's own keys of a row, with `text` first."""
    data = {key: row[key] for key in row if not key.startswith("_") and key not in _TOOL_KEYS}
    return {"text": None} | data


def _question_label(row: _Row) -> Choice:
    """Return the label that a yes-or-no question is about. Beside options, it is only a heading."""
    return () if "accept" in row else as_choice(row.get("label"))[:1]


def _binary_votes(task: list[_Row]) -> list[Choice]:
    """Return a vote for `LABEL` or `not LABEL` from each answer."""
    return [
        (name if row["answer"] == "accept" else f"not {name}",)
        for row in task
        for name in _question_label(row)
        if row.get("answer") in ("accept", "reject")
    ]


def _choice_votes(task: list[_Row]) -> list[Choice]:
    """Return the ticked options of each accepted answer. A rejection does not name a class."""
    votes = []
    for row in task:
        if row.get("answer") == "accept" and "accept" in row:
            # A numeric id is only an option's position, so its text is used as the class.
            names = {
                str(option["id"]): option.get("text") or option["id"]
                for option in as_objects(row.get("options"))
                if isinstance(option.get("id"), int)
            }
            votes.append(as_choice([names.get(key, key) for key in as_choice(row["accept"])]))
    return votes


def _one_vs_rest_votes(task: list[_Row], label_count: int) -> list[Choice]:
    """Combine the yes-or-no answers about each label into at most one vote.

    Rejections alone give a vote, for no class, only if every label was rejected.
    """
    net_votes = Counter[str]()
    for row in task:
        if row.get("answer") in ("accept", "reject"):
            for name in _question_label(row):
                net_votes[name] += 1 if row["answer"] == "accept" else -1
    accepted = tuple(name for name, count in net_votes.items() if count > 0)
    rejected_count = sum(count < 0 for count in net_votes.values())
    return [accepted] if accepted or 0 < rejected_count == label_count else []


def _allows_several(row: _Row) -> bool:
    config = row.get("config")
    is_multiple_choice = isinstance(config, dict) and config.get("choice_style") == "multiple"
    return is_multiple_choice or bool(_question_label(row))
