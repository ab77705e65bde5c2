"""The documents' labels and predictions as arrays, which filter and sort without a loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from tamis.native.arrays import Bools, Float64s, Int64s
from tamis.project.annotations import AnnotationLog, Label

NO_LABEL = -1


@dataclass(frozen=True)
class LabelColumn:
    """A label, or none, for each document."""

    distinct: list[Label]
    codes: Int64s
    """Each document's index in `distinct`, or `NO_LABEL`."""

    def get(self, document: int) -> Label | None:
        """Return a document's label."""
        code = self.codes[document]
        return None if code == NO_LABEL else self.distinct[code]

    def has_class(self, class_id: int) -> Bools:
        """Return whether each document's label has this class."""
        return np.asarray(self._map(lambda label: class_id in label) == 1)

    def differs_from(self, other: LabelColumn) -> Bools:
        """Return whether each document has a label in both columns, and not the same one."""
        own_codes = {label: code for code, label in enumerate(self.distinct)}
        translated = other._map(lambda label: own_codes.get(label, len(own_codes)))
        return np.asarray(
            (self.codes != NO_LABEL) & ~np.isnan(translated) & (translated != self.codes)
        )

    def sort_keys(self, class_names: Mapping[int, str]) -> Float64s:
        """Return the alphabetical rank of each document's label, or NaN if it has none."""

        def names(label: Label) -> list[str]:
            return [class_names.get(class_id, "").casefold() for class_id in label]

        ranks = {label: rank for rank, label in enumerate(sorted(self.distinct, key=names))}
        return self._map(ranks.__getitem__)

    def _map(self, function: Callable[[Label], float]) -> Float64s:
        # NO_LABEL indexes the last entry.
        return np.array([*map(function, self.distinct), np.nan])[self.codes]


@dataclass(frozen=True)
class Predictions:
    """What a model that was not trained on a document's own label predicts for it."""

    labels: LabelColumn
    confidence: Float64s
    """NaN where there is no prediction."""

    @staticmethod
    def empty(size: int) -> Predictions:
        """Return no prediction for each of `size` documents."""
        return Predictions(LabelColumn([], np.full(size, NO_LABEL)), np.full(size, np.nan))

    def resized(self, size: int) -> Predictions:
        """Return these for `size` documents, with none for those that have come since."""
        codes = resize(self.labels.codes, size, NO_LABEL)
        labels = LabelColumn(self.labels.distinct, codes)
        return Predictions(labels, resize(self.confidence, size, np.nan))


@dataclass(frozen=True)
class LabelSnapshot:
    """What the table needs of the log at one moment. It can be used without the session's lock."""

    labels: LabelColumn
    is_listed: Bools
    states: dict[str, Bools]
    """Which documents are "labelled", "unlabelled", "skipped", in "conflict", with a "note", and
    labelled only in "bulk"."""
    notes: list[tuple[int, str]]
    """Every note, after its document."""
    class_names: dict[int, str]
    last_judgement_id: int

    @property
    def size(self) -> int:
        """The number of document ids."""
        return self.is_listed.size


class LabelTracker:
    """Takes snapshots of a log, looking only at the judgements that are new since the last."""

    def __init__(self) -> None:
        self._revision: int | None = None
        self._judgement_count = 0
        self._code_by_label: dict[Label, int] = {}
        self._codes: Int64s = np.empty(0, np.int64)

    def snapshot(self, log: AnnotationLog) -> LabelSnapshot:
        """Return the present labels. Call this in a transaction of the log's session."""
        size = log.is_judged.size
        self._update_codes(log)

        def mask(documents: Mapping[int, object] | set[int]) -> Bools:
            is_member = np.zeros(size, bool)
            is_member[list(documents)] = True
            return is_member

        states = {
            "labelled": self._codes != NO_LABEL,
            "unlabelled": self._codes == NO_LABEL,
            "skipped": mask(log.skipped),
            "conflict": mask(log.conflicts),
            "note": mask(log.notes),
            "bulk": log.is_bulk_labelled.copy(),
        }
        notes = [
            (document, entry.note)
            for document, by_author in log.notes.items()
            for entry in by_author.values()
        ]
        labels = LabelColumn(list(self._code_by_label), self._codes.copy())
        return LabelSnapshot(
            labels, log.is_listed, states, notes, log.class_names, log.last_judgement_id
        )

    def _update_codes(self, log: AnnotationLog) -> None:
        if log.revision != self._revision:
            self._revision = log.revision
            self._judgement_count = 0
            self._code_by_label = {}
            self._codes = self._codes[:0]
        self._codes = resize(self._codes, log.is_judged.size, NO_LABEL)
        changed = [judgement.document for judgement in log.judgements[self._judgement_count :]]
        codes = self._code_by_label
        self._codes[changed] = [
            NO_LABEL if label is None else codes.setdefault(label, len(codes))
            for label in map(log.labels.get, changed)
        ]
        self._judgement_count = len(log.judgements)


def resize(values: np.ndarray, size: int, filler: float) -> np.ndarray:
    """Cut or pad an array that has an entry for each document, to `size` entries."""
    if values.size >= size:
        return values[:size]
    return np.pad(values, (0, size - values.size), constant_values=filler)
