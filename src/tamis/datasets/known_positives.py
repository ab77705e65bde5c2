"""The known positives of `explore`, and what a choice of clusters catches of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, as_text, is_blank, join_columns
from tamis.data.column_names import LABEL_NAME, find_column, look_up
from tamis.data.labels.cleanup import clean_labels
from tamis.data.labels.spellings import spelling_key
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.datasets.column_roles import Reading
from tamis.datasets.field_columns import match_field_columns
from tamis.datasets.texts import TextTable
from tamis.discovery.cluster_selection import cross_validate_selection, suggest_clusters
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.intervals import Interval, wilson
from tamis.features.settings import Field
from tamis.native.arrays import Bools, Float64s, Int64s
from tamis.options.values import Columns, listed

_YES = ("1", "true", "yes", "relevant", "positive", "include", "included")


@dataclass(frozen=True)
class KnownPositives:
    positives: Int64s
    """How many fall in each cluster."""
    negatives: Int64s
    suggested: list[int]
    recall: float
    """That of the suggestion, cross-validated."""
    curve: Float64s

    @classmethod
    def from_clusters(
        cls, clusters: Int64s, positive: Bools, sizes: Int64s, seed: int
    ) -> "KnownPositives":
        hits, misses = (
            np.bincount(clusters[side], minlength=sizes.size) for side in (positive, ~positive)
        )
        suggested = suggest_clusters(hits, sizes).nonzero()[0].tolist()
        return cls(
            hits, misses, suggested, *cross_validate_selection(clusters[positive], sizes, seed)
        )

    def counts(self) -> dict[str, list[int]]:
        negatives = {"negatives": self.negatives.tolist()} if self.negatives.any() else {}
        return {"positives": self.positives.tolist()} | negatives


@dataclass(frozen=True)
class ClusterSelection:
    keep: list[int]
    share: float
    """Of the pile."""
    suggested: list[int] | None = None
    positives: int = 0
    recall: float | None = None
    recall_interval: Interval | None = None
    cross_validated: bool = False
    precision: float | None = None

    def describe(self) -> list[str]:
        numbers = ",".join(map(str, self.keep)) or "none"
        subject = "The suggested clusters" if self.cross_validated else "The clusters"
        text = f"{subject} ({numbers}) are {self.share:.1%} of the pile"
        if self.recall is None or self.recall_interval is None:
            return [f"{text}. For their recall, give --gold FILE."]
        low, high = self.recall_interval
        text += f", with a recall of {self.recall:.3f} ({low:.3f} to {high:.3f}) on "
        text += counted(self.positives, "known positive")
        if self.cross_validated:
            text += ", cross-validated."
        else:
            text += ". If those guided your choice, that is too high."
        if self.precision is None:
            return [text]
        return [
            text,
            f"Of the labelled rows in them, {self.precision:.1%} are positive. That is their "
            "precision if those rows are a random sample.",
        ]


def open_known_positives(
    data: Any, pile: TextTable, labels: Columns, positive: object
) -> tuple[pl.Series, Bools]:
    """Its distinct texts, and whether each is a positive. With no labels, all are."""
    frame, source = Reading().whole(data, pile.columns)
    frame = drop_non_data_rows(frame, source.subheaders)
    if len(named := listed(labels)) > 1:
        raise TamisError(
            f"A gold file has one label column, but {quoted(named)} were named. Give one."
        )
    if named:
        label: str | None = find_column(frame.columns, named[0], source.name)
    else:
        label = look_up(frame.columns, LABEL_NAME)
    fields = [Field(name, "text") for name in pile.columns if look_up(frame.columns, name)]
    fields = fields or [Field("text", "text")]
    columns = match_field_columns(fields, label, frame, source, Reading(), "pile")
    known = (
        join_columns(as_fields(frame, columns), list(columns)).str.strip_chars().to_frame("text")
    )
    is_positive = pl.repeat(True, frame.height, eager=True)
    if label is not None and not is_blank(frame[label]).all():
        is_positive = _positives(clean_labels(frame[label], source, None), positive, source.name)
    known = known.with_columns(positive=is_positive).drop_nulls().filter(pl.col("text") != "")
    known = known.group_by("text", maintain_order=True).agg(pl.col("positive").any())
    if known["positive"].sum() < 2:
        raise TamisError(f"{source.name} has fewer than two positives with a text. Add more.")
    pile.source.notes += source.notes
    return known["text"], known["positive"].to_numpy()


def evaluate_selection(
    chosen: list[int] | None, gold: KnownPositives | None, sizes: Int64s
) -> ClusterSelection:
    """With nothing `chosen`, the gold set chooses."""
    keep = sorted(set(gold.suggested if gold and chosen is None else chosen or ()))
    if keep and keep[-1] >= sizes.size:
        raise TamisError(f"There is no cluster {keep[-1]}. Keep some from 0 to {sizes.size - 1}.")
    share = float(sizes[keep].sum() / sizes.sum())
    if gold is None:
        return ClusterSelection(keep, share)
    total, hits, own = int(gold.positives.sum()), gold.positives[keep].sum(), keep == gold.suggested
    recall = gold.recall if own else float(hits / total)
    judged = hits + gold.negatives[keep].sum()
    precision = float(hits / judged) if gold.negatives.any() and judged else None
    interval = wilson(recall, total)
    return ClusterSelection(keep, share, gold.suggested, total, recall, interval, own, precision)


def _positives(labels: pl.Series, positive: object, name: str) -> pl.Series:
    lists = labels.cast(pl.List(pl.String)) if labels.dtype == pl.List else None
    classes = (as_text(labels) if lists is None else lists.explode()).drop_nulls().unique().sort()
    wanted = _YES if positive is None else (spelling_key(str(positive)),)
    found = [one for one in classes if spelling_key(one) in wanted]
    if positive is None and len(classes) == 1:
        found = classes.to_list()
    if len(found) != 1:
        raise TamisError(
            f"Which class of {name} is sought? Name one of {quoted(classes)} with --positive."
        )
    return as_text(labels) == found[0] if lists is None else lists.list.contains(found[0])
