"""A labelled table, read as a model expects it: a dev or test file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields
from tamis.data.folds import group_duplicates
from tamis.data.origin import Origin
from tamis.datasets.column_roles import Reading
from tamis.datasets.field_columns import match_field_columns
from tamis.datasets.groups import drop_copies, find_copies
from tamis.datasets.label_columns import match_label_source
from tamis.datasets.labelled_rows import (
    TrainedLabels,
    mark_random_sample,
    note_unlabelled_rows,
    parse_labels,
)
from tamis.errors import TamisError, counted
from tamis.evaluation.label_alignment import align_labels
from tamis.evaluation.splits import LabelledRows, require_sample
from tamis.features.counts import can_have_duplicates, fingerprint_rows
from tamis.features.settings import FeatureSettings, Field
from tamis.model.classifier import Classifier
from tamis.model.decision import Decision
from tamis.model.inputs import to_documents
from tamis.model.targets import LabelSource
from tamis.native.arrays import Bools, UInt64s

if TYPE_CHECKING:
    from tamis.model.training.learners import Model


@dataclass(frozen=True)
class ModelSchema:
    """What a model, trained or about to be, expects of another labelled table."""

    fields: list[Field]
    settings: FeatureSettings
    labels: LabelSource
    decision: Decision
    fingerprints: UInt64s
    """Those of its training rows."""
    threads: int | None
    model: "Model | None" = None


@dataclass(frozen=True)
class LabelledTable:
    """A table, and its labelled rows as a model reads them."""

    table: pl.DataFrame
    rows: LabelledRows
    notes: list[str]
    origin: Origin
    repeated: Bools | None = None
    """Which of `rows` are also training rows."""


def get_schema(model: Classifier) -> ModelSchema:
    trained = model.model_.settings, model.label_source_, model.decision_, model.fingerprints_
    return ModelSchema(model.fields_, *trained, model.threads, model.model_)


def open_eval_data(expected: ModelSchema, data: Any, reading: Reading) -> LabelledTable:
    """The labelled rows of `data`, under a model's column names and class numbers."""
    trained = expected.labels
    whole, source = reading.whole(
        data, [*(one.column for one in expected.fields), *trained.columns]
    )
    columns = match_field_columns(
        expected.fields, trained.column, whole, source, reading, model=expected.model
    )
    used = [column for names in columns.values() for column in names]
    decision = expected.decision
    classes = list(map(str, decision.classes))
    origin = match_label_source(trained, drop_copies(whole), source, reading, classes, used)
    known = TrainedLabels(trained, classes, decision.multi_label)
    found = parse_labels(whole, source, used, origin, known)
    label, places, labels = str(origin.column), found.places, found.labels
    note_unlabelled_rows(source, found.unlabelled)
    truth, frame = align_labels(labels, decision, source), as_fields(whole, columns)[places]
    truth = mark_random_sample(truth, source, label, places)
    require_sample(truth)
    if (sample := truth.sample) is not None:
        source.notes.append(
            f"Read only the random sample of {source.name}, since a model chose the rest."
        )
        truth, frame, places = truth.take(sample), frame.filter(sample), places[sample]
    if (marked := find_copies(whole[places])) and marked[0].any():
        if marked[0].all():
            raise TamisError(f"Every row of {source.name} is marked as a copy. Add the originals.")
        source.notes.append(f"Did not score the {int(marked[0].sum()):,} copies in {source.name}.")
        truth, frame, places = truth.take(own := ~marked[0]), frame.filter(own), places[own]
    documents = to_documents(frame, expected.fields)
    prints = fingerprint_rows(documents, expected.fields, expected.settings, expected.threads)
    duplicates, _ = group_duplicates(prints)
    # An empty text is like no other.
    repeated = (
        np.isin(prints, expected.fingerprints)
        & (prints != 0)
        & can_have_duplicates(expected.fields)
    )
    if count := int(repeated.sum()):
        source.notes.append(
            f"Warning: {source.name} has {counted(count, 'row')}, of {places.size:,}, that also "
            f"{'occurs' if count == 1 else 'occur'} in the training rows, so scores may mislead."
        )
    rows = LabelledRows(
        frame, truth, np.ones(places.size, np.float32), places, duplicates, duplicates
    )
    return LabelledTable(whole, rows, source.notes, source.origin, repeated)
