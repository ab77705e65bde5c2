"""Read Label Studio's exports of text classification: JSON, JSON-MIN, CSV and TSV.

The result has a row for each task. Full JSON nests a task's annotations inside it. The other
formats are flat: they repeat the task's row for each annotation.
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
    add_label_columns,
    as_choice,
    as_objects,
    vote_on_labels,
)
from tamis.data.formats.delimited import read_delimited
from tamis.data.formats.json_rows import build_frame, read_objects
from tamis.data.formats.sample import Sample
from tamis.data.source import Source

_Row = dict[str, Any]
_Votes = dict[str, list[list[Choice]]]
"""For each question of the labelling interface, the answers to each task."""

_ANNOTATION_KEYS = {"annotation_id", "annotator", "lead_time"}
_FLAT_EXPORT_KEYS = {"id", *_ANNOTATION_KEYS}
_METADATA_KEYS = {*_ANNOTATION_KEYS, "created_at", "updated_at", "agreement", "history"}
_MAX_CLASS_NAME_LENGTH = 100
# With fewer annotated tasks, real classes need not repeat.
_MIN_TASKS_FOR_REPEATS = 20
_JSON_PREFIXES = ('{"', '[{"')


def is_json(sample: Sample) -> bool:
    """Return whether a file is Label Studio's JSON or JSON-MIN."""
    rows = sample.json_objects
    return bool(rows) and (all(map(_is_nested_task, rows)) or all(map(_is_flat_row, rows)))


def is_csv(sample: Sample) -> bool:
    """Return whether a file has the header of Label Studio's CSV or TSV."""
    names = {name.strip('" ') for name in re.split("[,;\t]", sample.first_line)}
    return names.issuperset(_FLAT_EXPORT_KEYS)


def read_json(source: Source) -> Iterator[pl.DataFrame]:
    """Read JSON or JSON-MIN, as a single batch."""
    rows = read_objects(source)
    if _is_nested_task(rows[0]):
        yield _read_nested_tasks(rows, source)
    else:
        yield _read_flat_rows(rows, _find_keys_after_id(rows), source)


def read_csv(source: Source) -> Iterator[pl.DataFrame]:
    """Read CSV or TSV, as a single batch."""
    frame = pl.concat(read_delimited(source))
    yield _read_flat_rows(frame.to_dicts(), frame.columns, source) if frame.height else frame


def _is_nested_task(row: _Row) -> bool:
    annotations = _get_annotations(row)
    if not (isinstance(row.get("data"), dict) and isinstance(annotations, list)):
        return False
    return all("result" in annotation for annotation in as_objects(annotations))


def _is_flat_row(row: _Row) -> bool:
    return _FLAT_EXPORT_KEYS.issubset(row)


def _get_annotations(task: _Row) -> Any:
    # Early versions call them completions.
    return task.get("annotations", task.get("completions"))


def _as_object(value: Any) -> _Row:
    return value if isinstance(value, dict) else {}


def _read_nested_tasks(tasks: list[_Row], source: Source) -> pl.DataFrame:
    answers_by_task = [list(map(_extract_answers, _select_annotations(task))) for task in tasks]
    questions = dict.fromkeys(
        question for task in answers_by_task for answers in task for question in answers
    )
    votes = {
        question: [[answers.get(question, ()) for answers in task] for task in answers_by_task]
        for question in questions
    }
    if not votes and any(answers_by_task):
        # The annotations are spans or free text. An empty label column keeps a column of the data
        # from being mistaken for the labels.
        votes = {LABEL_NAME: [[] for _ in tasks]}
    data = [{"id": task.get("id")} | _as_object(task.get("data")) for task in tasks]
    return _build_table(data, votes, source)


def _select_annotations(task: _Row) -> list[_Row]:
    """Return the annotations that were not skipped, or only the ground truth if there is one."""
    completed = [
        annotation
        for annotation in as_objects(_get_annotations(task))
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    return [annotation for annotation in completed if annotation.get("ground_truth")] or completed


def _extract_answers(annotation: _Row) -> dict[str, Choice]:
    """Return the classes that an annotation chose for each question about the whole text."""
    answers = {}
    for result in as_objects(annotation.get("result")):
        value = _as_object(result.get("value"))
        # A value with a `start` is about a span.
        choice = None if "start" in value else _extract_choice(value)
        if choice is not None:
            answers[str(result.get("from_name"))] = choice
    return answers


def _extract_choice(value: Any) -> Choice | None:
    """Return the classes in the value of a Choices or Taxonomy tag, or None for any other tag."""
    value = _as_object(value)
    paths = value.get("choices", value.get("taxonomy"))
    if not isinstance(paths, list):
        return None
    return as_choice([" > ".join(as_choice(path)) for path in paths])


def _find_keys_after_id(rows: list[_Row]) -> list[str]:
    """Return the keys that may hold answers. JSON-MIN writes those after the task's data and id."""
    names: dict[str, None] = {}
    for row in rows:
        keys = list(row)
        start = keys.index("id") + 1 if "id" in keys else 0
        names |= dict.fromkeys(keys[start:])
    return list(names)


def _read_flat_rows(rows: list[_Row], candidates: list[str], source: Source) -> pl.DataFrame:
    tasks: dict[str, list[_Row]] = {}
    for row in rows:
        tasks.setdefault(str(row.get("id")), []).append(row)
    annotations = [[row for row in task if row.get("annotation_id")] for task in tasks.values()]
    annotated_count = sum(1 for task in annotations if task)
    votes = {
        name: [[_parse_flat_choice(row.get(name)) or () for row in task] for task in annotations]
        for name in _find_answer_columns(rows, candidates, annotated_count)
    }
    excluded = {*_METADATA_KEYS, *votes}
    data = [
        {name: cell for name, cell in task[0].items() if name not in excluded}
        for task in tasks.values()
    ]
    return _build_table(data, votes, source)


def _find_answer_columns(rows: list[_Row], candidates: list[str], task_count: int) -> list[str]:
    """Guess which columns hold answers, because flat exports do not separate them from the data."""
    data_keys = rows[0].keys() - _METADATA_KEYS
    text_column = max(data_keys, key=lambda name: (_total_text_length(rows, name), name))
    class_counts = {}
    for name in candidates:
        if name in ("id", text_column, *_METADATA_KEYS):
            continue
        filled_rows = [row for row in rows if row.get(name) is not None]
        if not all(row.get("annotation_id") for row in filled_rows):
            continue
        choices = {_parse_flat_choice(row[name]) for row in filled_rows}
        if choices and None not in choices:
            class_counts[name] = len({label for choice in choices for label in choice or ()})
    if task_count < _MIN_TASKS_FOR_REPEATS:
        return list(class_counts)
    # Classes vary and repeat, unlike a file name or a serial number.
    categorical = [name for name, count in class_counts.items() if 1 < count < 0.9 * task_count]
    return categorical or list(class_counts)


def _total_text_length(rows: list[_Row], name: str) -> int:
    cells = {row[name] for row in rows if isinstance(row.get(name), str)}
    return sum(len(cell) for cell in cells if not cell.startswith(_JSON_PREFIXES))


def _parse_flat_choice(cell: Any) -> Choice | None:
    """Parse an answer: one class as a string, or several as an object, which CSV holds as JSON."""
    if isinstance(cell, str) and cell.startswith(_JSON_PREFIXES):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, str):
        return as_choice(cell) if len(cell) <= _MAX_CLASS_NAME_LENGTH else None
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    return _extract_choice(cell)


def _build_table(data: list[_Row], votes: _Votes, source: Source) -> pl.DataFrame:
    """Add a column for each question. A single one is called `label`, unless the user named it."""
    frame = build_frame(data, source)
    if len(votes) == 1 and look_up(source.options.expected, next(iter(votes))) is None:
        votes = {LABEL_NAME: next(iter(votes.values()))}
    elif votes and LABEL_NAME in frame.columns:
        frame = frame.rename({LABEL_NAME: f"data.{LABEL_NAME}"})
    return add_label_columns(frame, (vote_on_labels(name, votes[name], source) for name in votes))
