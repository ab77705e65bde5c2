"""Label Studio's exports of text classification: JSON, JSON-MIN, CSV and TSV.

Each gives a row for each task. JSON nests a task's annotations, and the others repeat its row.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from tamis.data.column_names import LABEL_NAME, look_up
from tamis.data.formats.annotation_votes import (
    Choice,
    choice_of,
    objects_in,
    voted_labels,
    with_labels,
)
from tamis.data.formats.delimited import read_delimited
from tamis.data.formats.json_rows import read_objects, table_of
from tamis.data.formats.sample import Sample
from tamis.data.source import Source

_Row = dict[str, Any]
_Votes = dict[str, list[list[Choice]]]
"""For each question of the labelling interface, the answers to each task."""

_MARKS = {"annotation_id", "annotator", "lead_time"}
_BOOKKEEPING = {*_MARKS, "created_at", "updated_at", "agreement", "history"}
_LONGEST_CLASS = 100
_ENOUGH_TASKS = 20
_JSON_STARTS = ('{"', '[{"')


def is_json(sample: Sample) -> bool:
    records = sample.records
    return bool(records) and (all(map(_is_task, records)) or all(map(_is_flat, records)))


def is_csv(sample: Sample) -> bool:
    header = "".join(sample.filled_lines[:1])
    return {"id", *_MARKS} <= {name.strip('" ') for name in re.split("[,;\t]", header)}


def read_json(source: Source) -> Iterator[pl.DataFrame]:
    rows = read_objects(source)
    if not _is_task(rows[0]):
        yield _from_flat(rows, _added_keys(rows), source)
        return
    answers = [list(map(_answers, _annotations(task))) for task in rows]
    questions = dict.fromkeys(name for task in answers for one in task for name in one)
    votes = {name: [[one.get(name, ()) for one in task] for task in answers] for name in questions}
    data = [{"id": task.get("id")} | _object(task.get("data")) for task in rows]
    if not votes and any(answers):
        # Spans or free text are no classes, and no column of the data may stand in for them.
        votes = {LABEL_NAME: [[] for _ in rows]}
    yield _table(data, votes, source)


def read_csv(source: Source) -> Iterator[pl.DataFrame]:
    frame = pl.concat(read_delimited(source))
    if not frame.height:
        yield frame
        return
    yield _from_flat(frame.to_dicts(), frame.columns, source)


def _is_task(row: _Row) -> bool:
    annotations = row.get("annotations", row.get("completions"))
    if not (isinstance(row.get("data"), dict) and isinstance(annotations, list)):
        return False
    return all("result" in one for one in objects_in(annotations))


def _is_flat(row: _Row) -> bool:
    return {"id", *_MARKS} <= row.keys()


def _object(value: Any) -> _Row:
    return value if isinstance(value, dict) else {}


def _annotations(task: _Row) -> list[_Row]:
    """Those that count: none that was skipped, and only the ground truth if there is one."""
    every = objects_in(task.get("annotations", task.get("completions")))
    made = [one for one in every if not (one.get("was_cancelled") or one.get("skipped"))]
    return [one for one in made if one.get("ground_truth")] or made


def _answers(annotation: _Row) -> dict[str, Choice]:
    """A choice with a `start` is about a span, not about the whole text."""
    return {
        str(result.get("from_name")): choice
        for result in objects_in(annotation.get("result"))
        if "start" not in _object(result.get("value"))
        and (choice := _chosen(result.get("value"))) is not None
    }


def _chosen(value: Any) -> Choice | None:
    """The classes in the value of a Choices or Taxonomy tag. None for any other tag."""
    paths = _object(value).get("choices", _object(value).get("taxonomy"))
    if not isinstance(paths, list):
        return None
    return choice_of([" > ".join(choice_of(path)) for path in paths])


def _added_keys(rows: list[_Row]) -> list[str]:
    """In JSON-MIN, answers come after the task's data and its id."""
    names: dict[str, None] = {}
    for keys in map(list, rows):
        names |= dict.fromkeys(keys[keys.index("id") + 1 :] if "id" in keys else keys)
    return list(names)


def _from_flat(rows: list[_Row], names: list[str], source: Source) -> pl.DataFrame:
    tasks: dict[str, list[_Row]] = {}
    for row in rows:
        tasks.setdefault(str(row.get("id")), []).append(row)
    annotated = [[row for row in task if row.get("annotation_id")] for task in tasks.values()]
    votes = {
        name: [[_flat_choice(row.get(name)) or () for row in task] for task in annotated]
        for name in _questions(rows, names, sum(map(bool, annotated)))
    }
    data = [
        {name: cell for name, cell in task[0].items() if name not in {*_BOOKKEEPING, *votes}}
        for task in tasks.values()
    ]
    return _table(data, votes, source)


def _questions(rows: list[_Row], names: list[str], tasks: int) -> list[str]:
    """The columns that may hold answers. Flat exports do not mark them off from the data."""
    text = max(rows[0].keys() - _BOOKKEEPING, key=lambda name: (_prose_size(rows, name), name))
    distinct = {}
    for name in names:
        filled = [row for row in rows if row.get(name) is not None]
        if name in ("id", text, *_BOOKKEEPING) or not all(r.get("annotation_id") for r in filled):
            continue
        choices = {_flat_choice(row[name]) for row in filled}
        if choices and None not in choices:
            distinct[name] = len({one for choice in choices for one in choice or ()})
    if tasks < _ENOUGH_TASKS:
        return list(distinct)
    # Classes vary and repeat, which a file name or a serial number does not.
    return [name for name, count in distinct.items() if 1 < count < 0.9 * tasks] or list(distinct)


def _prose_size(rows: list[_Row], name: str) -> int:
    cells = {row[name] for row in rows if isinstance(row.get(name), str)}
    return sum(len(cell) for cell in cells if not cell.startswith(_JSON_STARTS))


def _flat_choice(cell: Any) -> Choice | None:
    """One class is written as it is, and several as an object: in CSV, as its JSON."""
    if isinstance(cell, str) and cell.startswith(_JSON_STARTS):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, str):
        return choice_of(cell) if len(cell) <= _LONGEST_CLASS else None
    return _chosen(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell)


def _table(data: list[_Row], votes: _Votes, source: Source) -> pl.DataFrame:
    """The answers to a lone question are the `label`, unless they were asked for by name."""
    frame = table_of(data, source)
    if len(votes) == 1 and look_up(source.options.expected, next(iter(votes))) is None:
        votes = {LABEL_NAME: next(iter(votes.values()))}
    elif votes and LABEL_NAME in frame.columns:
        frame = frame.rename({LABEL_NAME: f"data.{LABEL_NAME}"})
    return with_labels(frame, (voted_labels(name, votes[name], source) for name in votes))
