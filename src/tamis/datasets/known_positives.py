"""The known positives of `explore --gold`, and their recall in a selection of clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, as_text, is_blank, join_columns
from tamis.data.column_names import LABEL_NAME, find_column, look_up
from tamis.data.labels.cleanup import clean_labels
from tamis.data.labels.spellings import spelling_key
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.datasets.column_roles import TableReader
from tamis.datasets.field_columns import match_field_columns
from tamis.datasets.texts import TextTable
from tamis.discovery.cluster_selection import cross_validate_selection, suggest_clusters
from tamis.errors import TamisError, plural, quoted
from tamis.evaluation.intervals import Interval, wilson_interval
from tamis.features.settings import Field
from tamis.native.arrays import Bools, Float64s, Int64s
from tamis.options.aliases import Columns
from tamis.options.values import listed

_POSITIVE_LABELS = ("1", "true", "yes", "relevant", "positive", "include", "included")


@dataclass(frozen=True)
class KnownPositives:
    """How the rows of a gold file are spread over the clusters."""

    positives: Int64s
    """The number in each cluster."""
    negatives: Int64s
    suggested: list[int]
    """The clusters that are worth keeping."""
    recall: float
    """The cross-validated recall of the suggested clusters."""
    curve: Float64s
    """The recall at each hundredth of the documents, keeping the richest clusters first."""

    @classmethod
    def from_clusters(
        cls, clusters: Int64s, is_positive: Bools, sizes: Int64s, seed: int
    ) -> "KnownPositives":
        """Count the gold rows by cluster. `sizes` has the number of documents in each."""
        positives = np.bincount(clusters[is_positive], minlength=sizes.size)
        negatives = np.bincount(clusters[~is_positive], minlength=sizes.size)
        suggested = suggest_clusters(positives, sizes).nonzero()[0].tolist()
        recall, curve = cross_validate_selection(clusters[is_positive], sizes, seed)
        return cls(positives, negatives, suggested, recall, curve)

    def counts(self) -> dict[str, list[int]]:
        """Return the positives of each cluster, and the negatives if the gold file has any."""
        counts = {"positives": self.positives.tolist()}
        if self.negatives.any():
            counts["negatives"] = self.negatives.tolist()
        return counts


@dataclass(frozen=True)
class ClusterSelection:
    """The clusters to keep, scored on the known positives if there are any."""

    keep: list[int]
    share: float
    """The share of all documents that is in those clusters."""
    suggested: list[int] | None = None
    positives: int = 0
    recall: float | None = None
    recall_interval: Interval | None = None
    cross_validated: bool = False
    precision: float | None = None

    def describe(self) -> list[str]:
        """Say how much the selection keeps, and with what recall and precision."""
        numbers = ",".join(map(str, self.keep)) or "none"
        subject = "The suggested clusters" if self.cross_validated else "The clusters"
        text = f"{subject} ({numbers}) are {self.share:.1%} of the documents"
        if self.recall is None or self.recall_interval is None:
            return [f"{text}. For their recall, give --gold FILE."]
        low, high = self.recall_interval
        text += f", with a recall of {self.recall:.3f} ({low:.3f} to {high:.3f}) on "
        text += plural(self.positives, "known positive")
        if self.cross_validated:
            text += ", cross-validated."
        else:
            text += ". If you chose the clusters by those positives, this recall is too high."
        if self.precision is None:
            return [text]
        return [
            text,
            f"Of the labelled rows in them, {self.precision:.1%} are positive. That is their "
            "precision if those rows are a random sample.",
        ]


def open_known_positives(
    data: Any, documents: TextTable, labels: Columns, positive: object
) -> tuple[pl.Series, Bools]:
    """Read a gold file's distinct texts, and whether each is positive. With no labels, all are."""
    frame, source = TableReader().read_all(data, documents.columns)
    frame = drop_non_data_rows(frame, source.subheaders)
    label = _find_gold_label(frame, listed(labels), source.name)
    fields = [Field(name, "text") for name in documents.columns if look_up(frame.columns, name)]
    fields = fields or [Field("text", "text")]
    columns = match_field_columns(fields, label, frame, source, TableReader(), "main table")
    gold = join_columns(as_fields(frame, columns), list(columns)).str.strip_chars().to_frame("text")
    is_positive = pl.repeat(True, frame.height, eager=True)
    if label is not None and not is_blank(frame[label]).all():
        cleaned = clean_labels(frame[label], source, None)
        is_positive = _find_positives(cleaned, positive, source.name)
    gold = gold.with_columns(positive=is_positive).drop_nulls().filter(pl.col("text") != "")
    gold = gold.group_by("text", maintain_order=True).agg(pl.col("positive").any())
    if gold["positive"].sum() < 2:
        raise TamisError(f"{source.name} has fewer than two positives with a text. Add more.")
    documents.source.notes += source.notes
    return gold["text"], gold["positive"].to_numpy()


def evaluate_selection(
    chosen: list[int] | None, gold: KnownPositives | None, sizes: Int64s
) -> ClusterSelection:
    """Score the `chosen` clusters or, if there is no choice, those that the gold file suggests."""
    if chosen is None:
        chosen = gold.suggested if gold else []
    keep = sorted(set(chosen))
    if keep and keep[-1] >= sizes.size:
        raise TamisError(f"There is no cluster {keep[-1]}. Keep some from 0 to {sizes.size - 1}.")
    share = float(sizes[keep].sum() / sizes.sum())
    if gold is None:
        return ClusterSelection(keep, share)
    total = int(gold.positives.sum())
    hits = gold.positives[keep].sum()
    is_suggestion = keep == gold.suggested
    recall = gold.recall if is_suggestion else float(hits / total)
    labelled = hits + gold.negatives[keep].sum()
    precision = float(hits / labelled) if gold.negatives.any() and labelled else None
    interval = wilson_interval(recall, total)
    return ClusterSelection(
        keep, share, gold.suggested, total, recall, interval, is_suggestion, precision
    )


def _find_gold_label(frame: pl.DataFrame, named: list[str], file_name: str) -> str | None:
    if len(named) > 1:
        raise TamisError(
            f"A gold file has one label column, but {quoted(named)} were named. Give one."
        )
    if named:
        return find_column(frame.columns, named[0], file_name)
    return look_up(frame.columns, LABEL_NAME)


def _find_positives(labels: pl.Series, positive: object, file_name: str) -> pl.Series:
    """Return which rows have the class `positive` or, without one, a class such as "yes"."""
    lists = labels.cast(pl.List(pl.String)) if labels.dtype == pl.List else None
    classes = (as_text(labels) if lists is None else lists.explode()).drop_nulls().unique().sort()
    wanted = _POSITIVE_LABELS if positive is None else (spelling_key(str(positive)),)
    matches = [name for name in classes if spelling_key(name) in wanted]
    if positive is None and len(classes) == 1:
        matches = classes.to_list()
    if len(matches) != 1:
        raise TamisError(
            f"Which class of {file_name} is the positive one? Name one of {quoted(classes)} with "
            "--positive."
        )
    return as_text(labels) == matches[0] if lists is None else lists.list.contains(matches[0])
