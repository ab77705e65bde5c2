"""A labelled table, opened for training: its columns' roles, its rows, and its counts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, as_text
from tamis.data.column_names import LABEL_NAME, find_column
from tamis.data.folds import group_duplicates, merge_groupings
from tamis.data.non_data_rows import drop_non_data_rows, is_data_row
from tamis.data.source import Source
from tamis.datasets.column_roles import Reading, take_options
from tamis.datasets.eval_data import LabelledTable, ModelSchema, open_eval_data
from tamis.datasets.field_columns import match_field_columns
from tamis.datasets.groups import (
    drop_copies,
    find_copies,
    find_copy_columns,
    merge_near_duplicate_groups,
    to_group_ids,
)
from tamis.datasets.label_columns import resolve_label_columns
from tamis.datasets.labelled_rows import mark_random_sample, note_unlabelled_rows, parse_labels
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.leakage import find_leakage_warnings
from tamis.evaluation.splits import LabelledRows, Splitting
from tamis.features.counts import Corpus
from tamis.features.settings import Field, columns_by_kind
from tamis.model.classifier import Classifier
from tamis.model.featurize import require_use_for_unlabelled
from tamis.model.inputs import choose_fields
from tamis.model.targets import Targets, encode_labels, row_weights
from tamis.model.training.fit import plan_decision
from tamis.native.arrays import Array, Int64s
from tamis.options.unused import among, refuse
from tamis.options.values import one_of, parsed
from tamis.progress import Progress

_TITLES = {"text": "Text", "category": "Category", "url": "URL"}
_FOR_TEXTS = (
    *("ngrams", "char_ngrams", "stem", "stop_words", "edges", "features"),
    *("resolve_pronouns", "augment"),
)
# A provisional label weighs this much at most, and all together no more than the real ones do, or
# than this many would.
_PROVISIONAL, _FEWEST_READ = 0.3, 100


@dataclass(frozen=True)
class Dataset:
    labelled: LabelledTable
    unlabelled_count: int
    model: Classifier
    """Not fitted, with its columns named."""
    corpus: Corpus
    reading: Reading
    splitting: Splitting
    schema: ModelSchema

    def open_eval_data(self, data: Any) -> LabelledTable:
        """A dev or test table. Its columns are found under the usual rules."""
        return open_eval_data(self.schema, data, self.reading.layout())

    def describe(self) -> str:
        targets, expected = self.labelled.rows.targets, self.schema
        return describe_rows(
            len(targets.codes), expected.fields, str(expected.labels.column), targets
        )


def describe_rows(rows: int, read: list[Field], label: str, targets: Targets) -> str:
    kinds = columns_by_kind(read).items()
    roles = "".join(f"{_TITLES[kind]}: {quoted(names)}. " for kind, names in kinds if names)
    classes = counted(targets.classes.size, "class")
    if targets.multi_label:
        classes += ", several to a row"
    return f"Read {counted(rows, 'labelled row')}. {roles}Label: {quoted([label])} ({classes})."


def open_dataset(
    data: Any,
    options: dict[str, Any],
    progress: Progress,
    *,
    splits: bool = True,
    provisional: bool = True,
    others: Sequence[Any] = (),
    varied: Collection[str] = (),
) -> Dataset:
    """`options` are `weight`, `unlabelled`, and those of `Reading`, `Splitting` or `Classifier`.

    Near duplicates are looked for only if there will be `splits`. `others` are the command's dev
    and test files, and `varied` the settings that it will change.
    """
    progress("Reading", None)
    options = dict(options)
    reading, splitting = take_options(Reading, options), take_options(Splitting, options)
    pile = options.pop("unlabelled", None)
    reading = reading.shared_by(data, pile, *others)
    splitting, weight = splitting.checked(), options.pop("weight", None)
    order = parsed("date_order", splitting.date_order, one_of("dmy", "mdy", "ymd"))
    model = Classifier(threshold="auto").set_params(**options)
    model.feature_settings()
    _refuse_idle_settings(options, splitting, varied)

    asked = weight, splitting.group, splitting.time
    whole, source = reading.whole(data, asked)
    weight, group, time = (name and find_column(whole.columns, name, source.name) for name in asked)
    reserved = [name for name in (weight, group, time, *find_copy_columns(whole)) if name]
    roles, origin = resolve_label_columns(drop_copies(whole), source, reading, reserved)
    label = str(origin.column)
    if group in origin.columns:
        raise TamisError(
            f"{quoted([group])} holds the labels, so grouping by it would hide whole classes from "
            "training. Group by another column."
        )
    named = list(dict.fromkeys(name for names in roles.values() for name in names))
    whole, unread = _with_provisional(whole, source, label) if provisional else (whole, [])
    found = parse_labels(whole, source, named, origin)
    places, labels, unlabelled, origin = found.places, found.labels, found.unlabelled, found.origin
    frame = whole if places.size == whole.height else whole[places]
    targets = mark_random_sample(encode_labels(labels, tables=False), source, label, places)
    if source.project is not None and model.positive is None and label == LABEL_NAME:
        model.set_params(positive=source.project.positive)
    given = _weights(frame[weight], source) if weight else None
    weights = row_weights(given, places.size, places.size)
    if unread:
        worth = min(_PROVISIONAL, max(places.size - len(unread), _FEWEST_READ) / len(unread))
        guessed = np.isin(places, unread)
        targets = replace(targets, provisional=guessed)
        weights = np.where(guessed, weights * np.float32(worth), weights)
    times = None
    if time:
        from tamis.data.columns.times import parse_times

        times = parse_times(frame[time], source.name, order)

    if not roles["text"]:
        refuse({name: options.get(name) or None for name in _FOR_TEXTS}, "without a text column")
    if targets.multi_label:
        refuse({"unlabelled": pile}, "on rows with several labels")
    if not (targets.is_multiclass or model.recipe().stops_early or "threshold" in varied) and (
        parsed("threshold", model.threshold) not in (None, "auto")
    ):
        refuse(among(options, "class_weight"), "beside --threshold, which alone picks the answer")
    rest = _unlabelled(model.set_params(**roles), whole, places, pile, reading, label, source)
    done = partial(progress, "Resolving pronouns" if model.resolve_pronouns else "Embedding")
    corpus = model.count(frame[:, named], None if targets.multi_label else rest, done=done)
    if (
        used := corpus.n_unlabelled
        if corpus.unlabelled_vectors is None
        else len(corpus.unlabelled_vectors)
    ):
        source.notes.append(f"Also learnt from {counted(used, 'unlabelled row')}.")
    else:
        note_unlabelled_rows(source, unlabelled)
        if pile is not None:
            source.notes.append("Did not use --unlabelled: it has too few rows to add anything.")
    copies, sources = find_copies(frame) or (None, slice(None))
    originals = None if corpus.originals is None else corpus.originals[sources]
    corpus = replace(corpus, fingerprints=corpus.fingerprints[sources], originals=originals)
    duplicates, _ = group_duplicates(corpus.fingerprints)
    groups = merge_groupings(duplicates, to_group_ids(frame[group])) if group else duplicates
    if splits and roles["text"]:
        groups = merge_near_duplicate_groups(
            groups, frame, roles["text"], targets, model.threads, source.notes
        )
    rows = LabelledRows(
        frame[:, named], targets, weights, places, duplicates, groups, times, copies
    )
    decision = plan_decision(model, targets, weights)
    source.notes += find_leakage_warnings(rows, corpus, duplicates if group else groups)
    expected = ModelSchema(
        corpus.named_fields, corpus.settings, origin, decision, corpus.fingerprints, model.threads
    )
    source.notes += corpus.notes
    sheet = LabelledTable(whole, rows, source.notes, source.origin)
    return Dataset(sheet, unlabelled, model, corpus, reading, splitting, expected)


def _refuse_idle_settings(
    options: dict[str, Any], splitting: Splitting, varied: Collection[str]
) -> None:
    if splitting.time is None:
        refuse({"date_order": splitting.date_order}, "without --time")
    if not options.get("augment") and "augment" not in varied:
        refuse(among(options, "wordnet"), "without --augment")
    if options.get("learner") not in (None, options.get("preset")):
        refuse(among(options, "preset"), "beside --learner")


def _unlabelled(
    model: Classifier,
    table: pl.DataFrame,
    labelled: Int64s,
    pile: Any,
    reading: Reading,
    label: str,
    source: Source,
) -> pl.DataFrame | None:
    """The fields of the table's rows that have no label, and of those of the file `pile`."""
    if pile is None and labelled.size == table.height:
        return None
    named = choose_fields(table, model.text, model.category, model.url)
    every = is_data_row(table, source.subheaders).arg_true().to_numpy()
    rest = table[np.setdiff1d(every, labelled)]
    frames = [as_fields(rest, {field.column: [field.column] for field in named})]
    if pile is not None:
        require_use_for_unlabelled(model)
        reading = reading.layout()
        other = reading.open(pile, [field.column for field in named])
        columns = match_field_columns(named, label, other.first, other.source, reading)
        frames.append(
            as_fields(drop_non_data_rows(other.read_all(), other.source.subheaders), columns)
        )
        source.notes += other.source.notes
    return pl.concat(frames, how="diagonal")


def _with_provisional(
    table: pl.DataFrame, source: Source, label: str
) -> tuple[pl.DataFrame, list[int]]:
    """With a project's provisional labels filled in, and the rows that got one."""
    given = source.project.provisional if source.project and label == LABEL_NAME else {}
    if not given:
        return table, []
    labels, several = table[label].to_list(), table[label].dtype == pl.List
    for row, name in given.items():
        labels[row] = [name] if several else name
    source.notes.append(
        f"Also learnt from {counted(len(given), 'provisional label')}. No score counts them."
    )
    return table.with_columns(pl.Series(label, labels, table[label].dtype)), list(given)


def _weights(column: pl.Series, source: Source) -> Array:
    cells = as_text(column).str.strip_chars()
    # A comma before exactly three digits could also part thousands, so that one is refused.
    decimal = cells.str.replace(r"^(\d*),(\d{1,2}|\d{4,})$", "$1.$2").str.replace(r"^0,", "0.")
    numbers = decimal.cast(pl.Float64, strict=False)
    for row in (numbers.is_null() | ~numbers.is_finite() | (numbers < 0)).arg_true()[:1]:
        raise TamisError(
            f"The weight {quoted([cells[row] or ''])} in {quoted([column.name])} of "
            f"{source.name} cannot be used. Give each labelled row a number from 0 up, like 1.5."
        )
    return numbers.to_numpy()
