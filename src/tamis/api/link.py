"""`tamis.link`: each document's closest targets, such as policies or answers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tamis.api.embed import vectors_for
from tamis.data.cells import as_text
from tamis.data.column_names import find_first_column
from tamis.data.files import AnyPath
from tamis.datasets.column_roles import Reading, only_reading
from tamis.datasets.texts import TextTable, check_similarity_preset, open_texts
from tamis.discovery.neighbours import top_k
from tamis.discovery.passages import split_passages
from tamis.discovery.search import HybridSearch
from tamis.distributed import taking_ray
from tamis.encoders.files import EncoderFiles
from tamis.encoders.selection import select_encoder, select_reranker
from tamis.errors import TamisError, counted, shortened
from tamis.native.arrays import Float32s, Int64s, offsets_from_lengths
from tamis.options.values import Columns, number, parsed, whole
from tamis.progress import Progress, no_progress
from tamis.report.blocks import Block, ReportTable
from tamis.report.outputs import Outputs
from tamis.report.tabular import TabularResult

THRESHOLDS = {"semantic": 0.25, "fast": 0.15}
NO_MATCH = "no match"
RERANKED, RERANKER_SHARE = 10, 0.4
_MOST_TOP, _MOST_PASSAGES, _TARGETS_SHOWN, _SHOWN = 1_000, 2_000_000, 10, 120


@dataclass(frozen=True, repr=False)
class Links(TabularResult):
    table: pl.DataFrame
    """A row for each link, and one with no `target_row` for each document that has none."""
    description: str
    threshold: float
    output: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        firsts = self.table.filter(pl.col("rank") == 1)
        linked = firsts.drop_nulls("target_row")
        counts = (
            linked.group_by("target_row", "target")
            .len()
            .sort("len", "target_row", descending=[True, False])
        )
        rows = [
            (row, shortened(name, 70), size) for row, name, size in counts[:_TARGETS_SHOWN].rows()
        ]
        summary = f"Linked {counted(linked.height, 'document')}."
        if unmatched := firsts.height - linked.height:
            summary += f" {unmatched:,} had no match, with no score of {self.threshold:g} or more."
        if self.output:
            summary += f" Saved {self.output}."
        grids = [ReportTable(("row", "target", "closest to"), rows)] if rows else []
        return [self.description, summary, *grids]

    def to_dict(self) -> dict[str, Any]:
        rows, unmatched = self.table["row"].n_unique(), self.table["target_row"].null_count()
        found: dict[str, Any] = {"rows": rows, "unmatched": unmatched}
        if not self.output:
            found["links"] = self.table.to_dicts()
        return found | {"threshold": self.threshold, "output": self.output, "notes": self.notes}


@taking_ray
def link(
    data: Any,
    targets: Any,
    output: AnyPath | None = None,
    *,
    top: int = 1,
    threshold: float | None = None,
    target_text: Columns = None,
    target_sheet: str | None = None,
    preset: str = "semantic",
    encoder: str | None = None,
    rerank: bool = False,
    reranker: str | None = None,
    raw: bool = False,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Links:
    """Give each row of `data` its `top` rows of `targets` that score `threshold` or more.

    `options` say how to read `data`, as in `tamis.train`.
    """
    reading, outputs = only_reading(options), Outputs(table=output, raw=raw)
    outputs.check(data, targets)
    preset = check_similarity_preset(preset, encoder)
    top = parsed("top", top, whole(1, _MOST_TOP))
    least = parsed(
        "threshold", THRESHOLDS[preset] if threshold is None else threshold, number(0, 1)
    )
    progress("Reading", None)
    documents = open_texts(data, reading)
    others = _open_targets(targets, target_text, target_sheet, reading)
    texts, (rows, starts, passages, searched) = documents.joined, _cut(others)
    notes = documents.source.notes + others.source.notes
    vectors = queries = None
    if preset == "semantic":
        files, said = select_encoder(encoder, texts, searched)
        notes += said
        vectors, queries = (vectors_for(one, files, threads, progress) for one in (searched, texts))
    search, rerank = (
        HybridSearch(searched, starts, vectors, threads),
        rerank or reranker is not None,
    )
    found, places, scores = search.find(
        texts, queries, max(top, RERANKED * rerank), partial(progress, "Searching")
    )
    kept = (scores >= least) & (texts.str.strip_chars() != "").to_numpy()[:, None]
    if rerank:
        files, said = select_reranker(reranker, texts, searched)
        notes += said
        mixed = _reranked(texts, searched, places, scores, kept, files, threads, progress)
        order, scores = top_k(mixed, top)
        picked = np.c_[: len(order)], order
        found, places, kept = found[picked], places[picked], kept[picked]
    row, rank = (kept | (np.arange(kept.shape[1]) == 0)).nonzero()
    matched, target = pl.Series(kept[row, rank]), rows[found[row, rank]]
    table = pl.select(
        row=pl.Series(row),
        target_row=pl.when(matched).then(pl.Series(target)),
        score=pl.Series(np.abs(scores[row, rank]).astype(np.float64).round(6)),
        rank=pl.Series(rank + 1),
        document=_headings(documents)[row],
        target=pl.when(matched).then(_headings(others)[target]).otherwise(pl.lit(NO_MATCH)),
        passage=pl.when(matched).then(passages[places[row, rank]]),
    )
    described = f"Read {documents.describe('document')} Read {others.describe('target')}"
    origin = documents.source.origin.take(row)
    saved = outputs.save_table(origin.with_index(table))
    return Links(table, described, least, saved, notes, origin=origin)


def _open_targets(data: Any, text: Columns, sheet: str | None, reading: Reading) -> TextTable:
    """The documents' --text holds for the targets too, if their columns are otherwise unclear."""
    try:
        return open_texts(data, Reading(text=text, sheet=sheet))
    except TamisError as error:
        if text is None and reading.text is not None:
            return _open_targets(data, reading.text, sheet, replace(reading, text=None))
        message = str(error).replace("--text", "--target-text").replace("--sheet", "--target-sheet")
        raise TamisError(message) from None


def _cut(targets: TextTable) -> tuple[Int64s, Int64s, pl.Series, pl.Series]:
    """The rows that have a text, where their passages start, the passages, and those as they are
    searched: after the target's title, if it has one."""
    each, title = [split_passages(text) for text in targets.joined], _title(targets)
    sizes = np.array(list(map(len, each)))
    if not 0 < sizes.sum() <= _MOST_PASSAGES:
        raise TamisError(
            f"{targets.source.name} has {counted(int(sizes.sum()), 'passage')} of text, and 1 to "
            f"{_MOST_PASSAGES:,} can be searched. Check --target-text, or split the file."
        )
    passages = searched = pl.Series([one for some in each for one in some], dtype=pl.String)
    starts = offsets_from_lengths(sizes[sizes > 0])
    if title is not None and len(targets.columns) > 1:
        titles = title.str.head(_SHOWN)[np.arange(sizes.size).repeat(sizes)]
        searched = (titles.scatter(starts[:-1], "") + " " + passages).str.strip_chars()
    return sizes.nonzero()[0], starts, passages, searched


def _reranked(
    texts: pl.Series,
    passages: pl.Series,
    places: Int64s,
    scores: Float32s,
    kept: Any,
    reranker: EncoderFiles,
    threads: int | None,
    progress: Progress,
) -> Float32s:
    """The scores of what is `kept`, with the cross-encoder's mixed in. The rest turn negative."""
    from tamis.encoders.reranker import Reranker

    pairs = list(zip(texts[kept.nonzero()[0]], passages[places[kept]], strict=True))
    logits = Reranker(reranker).score(pairs, threads, partial(progress, "Reranking"))
    mixed = np.where(np.arange(scores.shape[1]) == 0, -scores, -2)
    # Its log-odds run from about -10 to 10. What it adds is never negative, so no match is lost.
    fit = np.clip(logits / 20 + 0.5, 0, 1)
    mixed[kept] = scores[kept] + (1 - scores[kept]) * RERANKER_SHARE * fit
    return np.asarray(mixed, np.float32)


def _title(texts: TextTable) -> pl.Series | None:
    name = find_first_column(texts.table.columns, ("title", "subject", "name"))
    return None if name is None else as_text(texts.table[name]).fill_null("")


def _headings(texts: TextTable) -> pl.Series:
    """What tells a reader which row it is."""
    title, start = _title(texts), texts.joined.str.head(4 * _SHOWN)
    if title is not None:
        start = pl.select(pl.coalesce(title.replace("", None), start)).to_series()
    return start.str.replace_all(r"\s+", " ").str.strip_chars().str.head(_SHOWN)
