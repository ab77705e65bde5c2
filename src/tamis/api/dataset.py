"""A labelled table, opened for training: its columns' roles, its rows, and its counts."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from tamis.api.columns import as_fields, field_columns
from tamis.api.inputs import Reading, labelled_rows, require_rows
from tamis.data.cells import as_text
from tamis.data.folds import group_duplicates, linked
from tamis.data.names import find_column, look_up
from tamis.data.roles import choose_label, choose_text
from tamis.data.source import Source
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.splits import Labelled, Splitting
from tamis.evaluation.truth import aligned
from tamis.features.counts import Corpus, can_repeat, fingerprints_of
from tamis.features.settings import FeatureSettings, Field
from tamis.model.classifier import Classifier, LabelSource
from tamis.model.decision import Decision
from tamis.model.inputs import to_documents
from tamis.model.options import one_of, parsed
from tamis.model.targets import encode, row_weights
from tamis.native.arrays import Array, Bools, Int64s, UInt64s


@dataclass(frozen=True)
class Expected:
    """What a model, trained or about to be, expects of another labelled table."""

    fields: list[Field]
    settings: FeatureSettings
    labels: LabelSource
    decision: Decision
    fingerprints: UInt64s
    """Those of its training rows."""
    threads: int | None


@dataclass(frozen=True)
class Sheet:
    """A table, and its labelled rows as a model reads them."""

    table: pl.DataFrame
    rows: Labelled
    notes: list[str]
    repeated: Bools | None = None
    """Which of `rows` are also training rows."""


@dataclass(frozen=True)
class Dataset:
    sheet: Sheet
    unlabelled: int
    model: Classifier
    """Not fitted, with its columns named."""
    corpus: Corpus
    reading: Reading
    splitting: Splitting
    expected: Expected

    def open_other(self, data: Any) -> Sheet:
        """A dev or test table. Its columns are found under the usual rules."""
        reading = replace(self.reading, text=None, category=None, url=None, label=None)
        return open_for(self.expected, data, reading)

    def describe(self) -> str:
        roles = "".join(
            f"{title}: {quoted(names)}. " for title, names in self.roles().items() if names
        )
        targets = self.sheet.rows.targets
        several = ", several to a row" if targets.multi_label else ""
        return (
            f"Read {counted(len(targets.codes), 'labelled row')}. {roles}"
            f"Label: {quoted([self.expected.labels.column])} "
            f"({counted(targets.classes.size, 'class')}{several})."
        )

    def roles(self) -> dict[str, list[str]]:
        return {
            title: [field.column for field in self.expected.fields if field.kind == title.lower()]
            for title in ("Text", "Category", "URL")
        }


def expected_by(model: Classifier) -> Expected:
    trained = model.model_.settings, model.label_source_, model.decision_, model.fingerprints_
    return Expected(model.fields_, *trained, model.threads)


def open_dataset(data: Any, options: dict[str, Any]) -> Dataset:
    """`options` are those of `Reading`, `Splitting` and `Classifier`, and `weight`."""
    options = dict(options)
    reading, splitting = (
        kind(**{f.name: options.pop(f.name) for f in fields(kind) if f.name in options})
        for kind in (Reading, Splitting)
    )
    assert isinstance(reading, Reading) and isinstance(splitting, Splitting)
    splitting, weight = splitting.checked(), options.pop("weight", None)
    order = parsed("date_order", splitting.date_order, one_of("dmy", "mdy", "ymd"))
    model = Classifier(threshold="auto").set_params(**options)
    model.feature_settings()

    asked = weight, splitting.group, splitting.time
    table = reading.open(data, [name for name in asked if name])
    whole, source = table.whole(), table.source
    require_rows(whole, source)
    weight, group, time = (name and find_column(whole.columns, name, source.name) for name in asked)
    roles = _settle_roles(whole, source, reading, [name for name in (weight, group, time) if name])
    (label,) = roles.pop("label")
    if label == group:
        raise TamisError(
            f"{quoted([label])} holds the labels, so grouping by it would hide whole classes from "
            "training. Group by another column."
        )
    named = list(dict.fromkeys(name for names in roles.values() for name in names))
    origin = LabelSource(label, reading.label_separator, reading.depth())
    places, labels, unlabelled = labelled_rows(whole, source, named, origin)
    frame = whole if places.size == whole.height else whole[places]
    targets = encode(labels, tables=False)
    weights = row_weights(_weights(frame[weight], source) if weight else None, *[places.size] * 2)
    times = None
    if time:
        from tamis.data.times import as_times

        times = as_times(frame[time], source.name, order)

    corpus = model.set_params(**roles).count(frame[:, named])
    duplicates, _ = group_duplicates(corpus.fingerprints)
    groups = linked(duplicates, _groups(frame[group])) if group else duplicates
    rows = Labelled(frame[:, named], targets, weights, places, duplicates, groups, times)
    trained = corpus.settings, origin, model.plan_decision(targets, weights), corpus.fingerprints
    expected = Expected(corpus.named_fields, *trained, model.threads)
    sheet = Sheet(whole, rows, source.notes)
    return Dataset(sheet, unlabelled, model, corpus, reading, splitting, expected)


def open_for(expected: Expected, data: Any, reading: Reading) -> Sheet:
    """The labelled rows of `data`, under a model's column names and class numbers."""
    trained = expected.labels
    table = reading.open(data, [*(field.column for field in expected.fields), trained.column])
    whole, source = table.whole(), table.source
    require_rows(whole, source)
    columns = field_columns(expected.fields, trained.column, table, reading)
    used = [column for names in columns.values() for column in names]
    usual = trained.column and look_up(whole.columns, trained.column)
    (label,) = reading.named(whole, source)["label"] or [
        usual or choose_label(whole, source.name, used)
    ]
    origin = LabelSource(
        label, reading.label_separator or trained.separator, reading.depth() or trained.depth
    )
    places, labels, _ = labelled_rows(whole, source, used, origin)
    truth, frame = aligned(labels, expected.decision, source), as_fields(whole, columns)[places]
    documents = to_documents(frame, expected.fields)
    prints = fingerprints_of(documents, expected.fields, expected.settings, expected.threads)
    duplicates, _ = group_duplicates(prints)
    # An empty text is like no other.
    repeated = np.isin(prints, expected.fingerprints) & (prints != 0) & can_repeat(expected.fields)
    if count := int(repeated.sum()):
        source.notes.append(
            f"Warning: {source.name} has {counted(count, 'row')}, of {places.size:,}, that also "
            f"{'occurs' if count == 1 else 'occur'} in the training rows, so scores may mislead."
        )
    rows = Labelled(frame, truth, np.ones(places.size, np.float32), places, duplicates, duplicates)
    return Sheet(whole, rows, source.notes, repeated)


def _settle_roles(
    frame: pl.DataFrame, source: Source, reading: Reading, others: list[str]
) -> dict[str, list[str]]:
    roles = reading.named(frame, source)
    if source.bare:
        raise TamisError(
            f"{source.name} has one text a line and no labels. Give a table with a label column, "
            "or start each line with __label__name."
        )

    def taken() -> list[str]:
        return [name for names in (*roles.values(), others) for name in names]

    if not roles["text"]:
        optional = bool(roles["category"] or roles["url"])
        known = [name for name in source.texts if name not in taken()]
        roles["text"] = known or choose_text(frame, source.name, taken(), optional=optional)
    if not roles["label"]:
        roles["label"] = [choose_label(frame, source.name, taken())]
    return roles


def _groups(column: pl.Series) -> Int64s:
    """Letter case and outer spaces do not part a group. A row with an empty cell is its own."""
    cells = as_text(column).str.strip_chars().str.to_lowercase().replace("", None)
    numbers = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return np.where(numbers > 0, numbers, numbers.size + 1 + np.arange(numbers.size))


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
