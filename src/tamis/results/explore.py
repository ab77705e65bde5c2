"""What `tamis.explore` returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.datasets.known_positives import ClusterSelection, KnownPositives
from tamis.discovery.cluster_map import Cluster, ClusterMap
from tamis.discovery.kmeans import Trial, find_elbow
from tamis.errors import shorten
from tamis.evaluation.intervals import Interval
from tamis.native.arrays import Int64s
from tamis.report import charts
from tamis.report.blocks import Block, Heading, Map, ReportTable, to_json_safe
from tamis.results.base import TableResult

_MAX_CLUSTERS_SHOWN = 40
_MAX_MAP_POINTS = 300_000
_MAX_COORDINATE = 9_999
# The map's search reads the start of each text, and less where the page would pass 40 MB.
_MAX_SEARCHED_LENGTH = 2_000
_MAX_MAP_CHARACTERS = 40_000_000
_EXCERPT_LENGTH = 280
# An excerpt is cut from this much of its text, after runs of white space are collapsed.
_EXCERPT_SOURCE_LENGTH = 600


@dataclass(frozen=True, kw_only=True, repr=False)
class ExploreResult(TableResult):
    """The clusters of a collection of texts, and which of them hold the known positives."""

    TITLE = "What is in the documents"

    table: pl.DataFrame
    """The rows, with `cluster` and, if clusters were chosen, `keep`."""
    survey: ClusterMap
    """The clustering itself. `survey.place(texts)` gives the cluster of each new text."""
    keeping: ClusterSelection | None
    """The clusters that were suggested or named in `keep`, with their recall and share."""
    description: str
    """A sentence on what was read and found."""
    output: str | None
    """Where the rows were saved."""

    texts: pl.Series
    gold: KnownPositives | None

    @property
    def clusters(self) -> list[Cluster]:
        """The clusters, the largest first."""
        return self.survey.clusters

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.table.height

    @property
    def trials(self) -> list[Trial]:
        """The numbers of clusters that were tried, with their scores."""
        return self.survey.trials

    @property
    def keep(self) -> list[int] | None:
        """The clusters that are kept, if any were suggested or named."""
        return self.keeping.keep if self.keeping else None

    @property
    def share(self) -> float | None:
        """The share of all documents that is in those clusters."""
        return self.keeping.share if self.keeping else None

    @property
    def suggested(self) -> list[int] | None:
        """The clusters that the gold file suggests."""
        return self.keeping.suggested if self.keeping else None

    @property
    def positives(self) -> int | None:
        """The number of known positives."""
        return self.keeping.positives if self.keeping else None

    @property
    def recall(self) -> float | None:
        """The share of the known positives that is in the kept clusters."""
        return self.keeping.recall if self.keeping else None

    @property
    def recall_interval(self) -> Interval | None:
        """The 95% interval of the recall."""
        return self.keeping.recall_interval if self.keeping else None

    @property
    def cross_validated(self) -> bool | None:
        """Whether the recall is of positives that had no part in choosing the clusters."""
        return self.keeping.cross_validated if self.keeping else None

    @property
    def precision(self) -> float | None:
        """The precision of the kept clusters, if the gold file also has negatives."""
        return self.keeping.precision if self.keeping else None

    def blocks(self) -> list[Block]:
        gold_counts = self._gold_counts()
        header = ["cluster", "documents", *gold_counts, "name"]
        rows = [
            (cluster.cluster, cluster.size, *counts, cluster.name)
            for cluster, *counts in zip(self.clusters, *gold_counts.values(), strict=True)
        ]
        kept = self.keeping.keep if self.keeping else []
        rows.sort(key=lambda row: row[0] not in kept)
        blocks: list[Block] = [self.description, ReportTable(header, rows[:_MAX_CLUSTERS_SHOWN])]
        if len(rows) > _MAX_CLUSTERS_SHOWN:
            blocks.append(f"The report and --json have {len(rows) - _MAX_CLUSTERS_SHOWN:,} more.")
        if self.keeping:
            blocks += self.keeping.describe()
        if self.output:
            blocks.append(f"Saved {self.output}.")
        return blocks

    def page(self) -> list[Block]:
        selection = self.keeping.describe() if self.keeping else []
        return [self.description, *selection, *self.details()]

    def details(self) -> list[Block]:
        blocks: list[Block] = [Map(make_map_data(self.texts, self.survey, self.gold, self.keeping))]
        if self.gold is not None and self.gold.curve is not None:
            shares = np.linspace(0, 1, self.gold.curve.size).tolist()
            line = charts.Line("recall", shares, self.gold.curve.tolist())
            axes = "share of the documents kept", "recall"
            title = "Keeping the richest clusters, cross-validated"
            blocks.append(
                charts.line_chart("recall", title, [line], axes, unit=True, chance=(0, 1))
            )
        return blocks + self._describe_cluster_counts()

    def _describe_cluster_counts(self) -> list[Block]:
        trials = self.survey.trials
        if not trials:
            return []
        best = max(trials, key=lambda trial: trial.silhouette).clusters
        blocks: list[Block] = [
            Heading("The number of clusters"),
            f"The silhouette is highest at {best}, and the elbow is at {find_elbow(trials)}.",
        ]
        counts = [trial.clusters for trial in trials]
        for name, title, scale in (
            ("silhouette", "Silhouette", "log"),
            ("inertia", "Elbow", "linear"),
        ):
            line = charts.Line(name, counts, [getattr(trial, name) for trial in trials])
            axes = "clusters", name
            blocks.append(charts.line_chart(name, title, [line], axes, scale=scale, points=True))
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `rows`, `clusters` (`cluster`, `name`, `size`, `words`, `topics`, and `typical`
        rows), `trials` (`clusters`, `silhouette`, `inertia`), `output` and `notes`. With a gold
        file or `--keep`, it also has `keep`, `share`, `suggested`, `positives`, `recall`,
        `recall_interval`, `cross_validated` and `precision`.
        """
        clusters = [dict(vars(cluster)) for cluster in self.clusters]
        for name, counts in self._gold_counts().items():
            for cluster, count in zip(clusters, counts, strict=True):
                cluster[name] = count
        values = {"rows": self.table.height, "clusters": clusters, "trials": self.survey.trials}
        if self.keeping:
            values |= vars(self.keeping)
        return to_json_safe(values | {"output": self.output, "notes": self.notes})

    def _gold_counts(self) -> dict[str, list[int]]:
        return {} if self.gold is None else self.gold.counts()


def make_map_data(
    texts: pl.Series,
    cluster_map: ClusterMap,
    gold: KnownPositives | None = None,
    selection: ClusterSelection | None = None,
    row_numbers: Int64s | None = None,
) -> dict[str, Any]:
    """Return what `map.js` draws. Of very many texts, it takes evenly spaced rows.

    `row_numbers` are those to show for the texts, if they are not their positions.
    """
    rows = np.arange(0, len(texts), math.ceil(len(texts) / _MAX_MAP_POINTS))
    points = cluster_map.points()
    extent = max(float(np.ptp(points, axis=0).max()), 1e-6)
    x, y = np.rint((points[rows] - points.min(axis=0)) * (_MAX_COORDINATE / extent)).astype(int).T
    searched = texts[rows].str.head(min(_MAX_SEARCHED_LENGTH, _MAX_MAP_CHARACTERS // rows.size))
    clusters = [
        vars(cluster) | {"typical": [_excerpt(texts[row]) for row in cluster.typical]}
        for cluster in cluster_map.clusters
    ]
    return {
        "x": x.tolist(),
        "y": y.tolist(),
        "rows": (rows if row_numbers is None else row_numbers[rows]).tolist(),
        "cluster": cluster_map.labels[rows].tolist(),
        "texts": searched.str.replace_all(r"\s+", " ").to_list(),
        "clusters": clusters,
        "gold": gold and gold.counts() | {"suggested": gold.suggested, "recall": gold.recall},
        "keep": selection.keep if selection else [],
    }


def _excerpt(text: str) -> str:
    return shorten(" ".join(text[:_EXCERPT_SOURCE_LENGTH].split()), _EXCERPT_LENGTH)
