"""`tamis.explore`: a pile's clusters, topics and map, and which clusters hold what is sought."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tamis.data.files import AnyPath
from tamis.datasets.column_roles import only_reading
from tamis.datasets.known_positives import (
    ClusterSelection,
    KnownPositives,
    evaluate_selection,
    open_known_positives,
)
from tamis.datasets.texts import check_similarity_preset, open_texts
from tamis.discovery.cluster_map import MAX_CLUSTERS, Cluster, ClusterMap, build_cluster_map
from tamis.discovery.kmeans import find_elbow
from tamis.distributed import taking_ray
from tamis.errors import counted, shortened
from tamis.options.unused import refuse
from tamis.options.values import as_values, parsed, whole
from tamis.prediction.prediction_columns import add_columns
from tamis.progress import Progress, no_progress
from tamis.report import charts as drawing
from tamis.report.blocks import Block, Heading, Map, ReportTable, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.tabular import TabularResult

_CLUSTERS_SHOWN = 40
# The map's search reads this much of each text, and less where the page would pass 40 MB.
_SNIPPET, _MOST_CHARACTERS, _MOST_POINTS = 2_000, 40_000_000, 300_000


@dataclass(frozen=True, repr=False)
class Exploration(TabularResult):
    title = "What is in the pile"
    table: pl.DataFrame
    """The rows, with `cluster`."""
    texts: pl.Series
    cluster_map: ClusterMap
    gold: KnownPositives | None
    keeping: ClusterSelection | None
    description: str
    output: str | None
    notes: list[str]

    @property
    def clusters(self) -> list[Cluster]:
        return self.cluster_map.clusters

    def blocks(self) -> list[Block]:
        header, kept = ["cluster", "documents", "name"], self.keeping.keep if self.keeping else []
        rows: list[list[Any]] = [[one.cluster, one.size, one.name] for one in self.clusters]
        for title, cells in self._gold_columns().items():
            header.insert(-1, title)
            rows = [[*row[:-1], cell, row[-1]] for row, cell in zip(rows, cells, strict=True)]
        shown = sorted(rows, key=lambda row: row[0] not in kept)[:_CLUSTERS_SHOWN]
        left = len(rows) - len(shown)
        more = [f"The report and --json have {left:,} more."] if left else []
        verdict = self.keeping.describe() if self.keeping else []
        saved = [f"Saved {self.output}."] if self.output else []
        return [self.description, ReportTable(header, shown), *more, *verdict, *saved]

    def page(self) -> list[Block]:
        verdict = self.keeping.describe() if self.keeping else []
        return [self.description, *verdict, *self.details()]

    def details(self) -> list[Block]:
        blocks: list[Block] = [Map(map_of(self.texts, self.cluster_map, self.gold, self.keeping))]
        if self.gold is not None and self.gold.curve is not None:
            shares = np.linspace(0, 1, self.gold.curve.size).tolist()
            line = drawing.Line("recall", shares, self.gold.curve.tolist())
            axes = ("share of the pile kept", "recall")
            title = "Keeping the richest clusters, cross-validated"
            blocks.append(
                drawing.line_chart("recall", title, [line], axes, unit=True, chance=(0, 1))
            )
        if trials := self.cluster_map.trials:
            blocks.append(Heading("The number of clusters"))
            best = max(trials, key=lambda one: one.silhouette).clusters
            blocks.append(
                f"The silhouette is highest at {best}, and the elbow is at {find_elbow(trials)}."
            )
            counts = [one.clusters for one in trials]
            for name, title in (("silhouette", "Silhouette"), ("inertia", "Elbow")):
                line = drawing.Line(name, counts, [getattr(one, name) for one in trials])
                axes, scale = ("clusters", name), "log" if name == "silhouette" else "linear"
                blocks.append(
                    drawing.line_chart(name, title, [line], axes, scale=scale, points=True)
                )
        return blocks

    def to_dict(self) -> dict[str, Any]:
        clusters = [dict(vars(one)) for one in self.clusters]
        for name, cells in self._gold_columns().items():
            clusters = [one | {name: cell} for one, cell in zip(clusters, cells, strict=True)]
        found = {"rows": self.table.height, "clusters": clusters, "trials": self.cluster_map.trials}
        found |= vars(self.keeping) if self.keeping else {}
        return to_json_safe(found | {"output": self.output, "notes": self.notes})

    def _gold_columns(self) -> dict[str, list[int]]:
        return {} if self.gold is None else self.gold.counts()


@taking_ray
def explore(
    data: Any,
    output: AnyPath | None = None,
    *,
    clusters: int | None = None,
    preset: str = "semantic",
    encoder: str | None = None,
    gold: Any = None,
    positive: object = None,
    keep: Any = None,
    seed: int = 0,
    raw: bool = False,
    threads: int | None = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Exploration:
    """Cluster a pile. `gold` holds known positives, and `keep` the numbers of clusters to judge.

    `options` say how to read the table, as in `tamis.train`.
    """
    reading = only_reading(options)
    if gold is None:
        refuse({"label": reading.label, "positive": positive}, "without --gold")
    outputs = Outputs(table=output, raw=raw, report=report, charts=charts)
    outputs.check(data, gold)
    meaning = check_similarity_preset(preset, encoder) == "semantic"
    wanted, seed = parsed("clusters", clusters, whole(1, MAX_CLUSTERS)), parsed("seed", seed)
    chosen = None if keep is None else [parsed("keep", one, whole(0)) for one in as_values(keep)]
    progress("Reading", None)
    pile = open_texts(data, replace(reading, label=None))
    known = None if gold is None else open_known_positives(gold, pile, reading.label, positive)
    texts, notes = pile.joined, pile.source.notes
    found = build_cluster_map(
        texts,
        wanted=wanted,
        meaning=meaning,
        encoder=encoder,
        seed=seed,
        threads=threads,
        progress=progress,
    )
    notes += found.notes
    count, sizes = sum(bool(one.typical) for one in found.clusters), np.bincount(found.labels)
    if wanted and count < wanted:
        notes.append(f"The texts are too much alike for more than {counted(count, 'cluster')}.")
    placed = (
        None
        if known is None
        else KnownPositives.from_clusters(found.place(known[0]), known[1], sizes, seed)
    )
    keeping = evaluate_selection(chosen, placed, sizes) if placed or chosen is not None else None
    added = {"cluster": pl.Series(found.labels)}
    added |= {"keep": added["cluster"].is_in(keeping.keep)} if keeping else {}
    table = add_columns(pile.table, added, notes)
    origin = pile.source.origin
    saved = outputs.save_table(table, origin)
    reason = "" if wanted or not found.trials else ", by silhouette and elbow"
    described = f"Read {pile.describe()} Found {counted(count, 'cluster')}{reason}."
    result = Exploration(
        table, texts, found, placed, keeping, described, saved, notes, origin=origin
    )
    return outputs.save_pictures(result)


def map_of(
    texts: pl.Series,
    found: ClusterMap,
    gold: KnownPositives | None = None,
    keeping: ClusterSelection | None = None,
) -> dict[str, Any]:
    """What `map.js` draws. Of a very large pile, rows at even steps."""
    rows = np.arange(0, len(texts), -(-len(texts) // _MOST_POINTS))
    points = found.points()
    low, span = points.min(axis=0), max(float(np.ptp(points, axis=0).max()), 1e-6)
    across, up = np.rint((points[rows] - low) * (9_999 / span)).astype(int).T
    shown = texts[rows].str.head(min(_SNIPPET, _MOST_CHARACTERS // rows.size))
    clusters = [
        vars(one)
        | {"typical": [shortened(" ".join(texts[n][:600].split()), 280) for n in one.typical]}
        for one in found.clusters
    ]
    return {
        "x": across.tolist(),
        "y": up.tolist(),
        "rows": rows.tolist(),
        "cluster": found.labels[rows].tolist(),
        "texts": shown.str.replace_all(r"\s+", " ").to_list(),
        "clusters": clusters,
        "gold": gold and gold.counts() | {"suggested": gold.suggested, "recall": gold.recall},
        "keep": keeping.keep if keeping else [],
    }
