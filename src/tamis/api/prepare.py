"""`tamis.prepare`: fetch pages, drop duplicates, resolve pronouns and add copies, in that order."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_text, is_blank, join_columns
from tamis.data.column_names import (
    AUGMENTED_COLUMN,
    LABEL_NAME,
    SOURCE_ROW_COLUMN,
    find_column,
    find_first_column,
    look_up,
)
from tamis.data.files import AnyPath
from tamis.data.non_data_rows import drop_non_data_rows, is_data_row
from tamis.data.references.citations import has_citations, is_bibliographic, read_citations
from tamis.data.references.duplicates import Record, group_papers
from tamis.data.source import Source
from tamis.data.writer import escapes_formulas
from tamis.datasets.column_roles import only_reading, resolve_field_columns
from tamis.datasets.label_columns import find_indicator_columns
from tamis.errors import TamisError, counted, quoted, shortened
from tamis.features.near_duplicates import DEFAULT_SIMILARITY, find_originals
from tamis.native.arrays import Bools, Int64s
from tamis.options.unused import among, refuse
from tamis.options.values import REWRITING, listed, number, parsed
from tamis.prediction.prediction_columns import add_columns
from tamis.progress import Progress, no_progress
from tamis.report.blocks import Block, ReportTable
from tamis.report.outputs import Outputs, check_distinct, check_raw
from tamis.report.tabular import TabularResult

_DROPPED_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Preparation(TabularResult):
    table: pl.DataFrame
    dropped: pl.DataFrame | None = None
    """Each `row` that `dedupe` dropped, the `kept_row` that it repeats, and their `similarity`."""
    counts: dict[str, int] = field(default_factory=dict)
    said: tuple[str, ...] = ()
    output: str | None = None
    notes: list[str] = field(default_factory=list)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.said]
        if self.dropped is not None and self.dropped.height:
            rows = [
                (*row[:3], shortened(row[3], 70)) for row in self.dropped[:_DROPPED_SHOWN].rows()
            ]
            blocks.append(ReportTable(("dropped row", "repeats row", "similarity", "text"), rows))
            if self.dropped.height > len(rows):
                blocks.append("--dropped FILE lists them all.")
        saved = f"Saved {self.output}, with" if self.output else "That leaves"
        return [*blocks, f"{saved} {counted(self.table.height, 'row')}."]

    def to_dict(self) -> dict[str, Any]:
        dropped = {} if self.dropped is None else {"dropped": self.dropped[:, :3].to_dicts()}
        found = {"rows": self.table.height} | self.counts | dropped
        return found | {"output": self.output, "notes": self.notes}

    def after(self, table: pl.DataFrame, sentence: str, **counts: int) -> "Preparation":
        return replace(self, table=table, said=(*self.said, sentence), counts=self.counts | counts)


def prepare(
    data: Any,
    output: AnyPath | None = None,
    *,
    fetch: str | None = None,
    allow_private: bool = False,
    dedupe: bool = False,
    similarity: float | None = None,
    dropped: AnyPath | None = None,
    resolve_pronouns: bool = False,
    augment: int = 0,
    wordnet: AnyPath | None = None,
    seed: int = 0,
    raw: bool = False,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Preparation:
    """Rewrite a table. `fetch` names a column of URLs, and `dropped` a file for the duplicates.

    `options` say how to read the table, as in `tamis.train`.
    """
    reading = only_reading(options)
    count = parsed("augment", augment, REWRITING["augment"].parse)
    least = parsed("similarity", similarity, number(0.6, 1)) or DEFAULT_SIMILARITY
    if not dedupe and (similarity is not None or dropped is not None):
        raise TamisError("--similarity and --dropped go with --dedupe. Add that.")
    unread = among(options, "category", "url", "label_separator", "label_depth")
    refuse(unread, "on prepare")
    if fetch is None:
        refuse({"allow_private": allow_private}, "without --fetch")
    if not count:
        refuse({"wordnet": wordnet}, "without --augment")
    if not (dedupe or resolve_pronouns or count):
        refuse(among(options, "text", "label"), "without --dedupe, --resolve-pronouns or --augment")
    check_raw(raw, output, dropped)
    kept, gone = (
        Outputs(table=name, raw=raw and name is not None and escapes_formulas(name))
        for name in (output, dropped)
    )
    kept.check(data)
    gone.check(data)
    check_distinct(output, dropped)
    progress("Reading", None)
    frame, source = reading.whole(data, [fetch])
    done = Preparation(
        frame,
        said=(f"Read {counted(frame.height, 'row')}.",),
        notes=source.notes,
        origin=source.origin,
    )
    if fetch is not None:
        column = "text" if source.texts_only else find_column(frame.columns, fetch, source.name)
        frame = frame.rename({"text": (column := "url")}) if source.texts_only else frame
        done = _fetched(replace(done, table=frame), column, allow_private, progress)
        reading = replace(reading, text=reading.text or done.table.columns[-2])
    if dedupe or resolve_pronouns or count:
        texts = resolve_field_columns(done.table, source, reading, [])["text"]
        done = replace(done, said=(*done.said, f"Text: {quoted(texts)}."))
        label = reading.named(done.table, source)["label"]
        label = label or find_indicator_columns(
            drop_non_data_rows(frame, source.subheaders), source, texts
        )
        label = label or listed(look_up(frame.columns, LABEL_NAME))
        if dedupe:
            progress("Looking for duplicates", None)
            done = _deduplicated(done, texts, label, least, threads)
        if resolve_pronouns:
            done = _resolved(done, texts, threads, progress)
        if count:
            done = _augmented(done, source, texts, count, parsed("seed", seed), wordnet, progress)
    elif fetch is None:
        done.notes.append(
            "Nothing was changed. Give --dedupe, --resolve-pronouns, --augment or --fetch."
        )
    if done.dropped is not None:
        gone.save_table(done.dropped)
    return replace(done, output=kept.save_table(done.table, done.origin))


def _fetched(done: Preparation, column: str, private: bool, progress: Progress) -> Preparation:
    from tamis.api.following import describe_failures
    from tamis.fetch.articles import fetch_articles
    from tamis.fetch.client import FetchError
    from tamis.fetch.urls import parse_typed_url, strip_credentials

    cells = as_text(done.table[column]).fill_null("").str.strip_chars().to_list()
    links = [parse_typed_url(cell) for cell in cells]
    wanted, pages = dict.fromkeys(filter(None, links)), dict[str, tuple[str | None, str | None]]()
    for link, found in fetch_articles(wanted, allow_private=private):
        pages[link] = (
            (None, str(found)) if isinstance(found, FetchError) else (found.full_text, None)
        )
        progress("Fetching", len(pages) / len(wanted))
    unusable = None, "It is no http or https address."
    rows = [
        pages.get(link, unusable) if cell else (None, None)
        for cell, link in zip(cells, links, strict=True)
    ]
    added = pl.DataFrame(rows, {"text": pl.String, "fetch_error": pl.String}, orient="row")
    failures = [
        (strip_credentials(c), error) for c, (_, error) in zip(cells, rows, strict=True) if error
    ]
    done.notes.extend(describe_failures(failures))
    read, table = added["text"].count(), add_columns(done.table, added.to_dict(), done.notes)
    sentence = f"Got the text of {counted(read, 'page')}."
    if failures:
        sentence += f" {len(failures):,} failed."
    return done.after(table, sentence, fetched=read, failed=len(failures))


def _deduplicated(
    done: Preparation, columns: list[str], label: list[str], least: float, threads: int | None
) -> Preparation:
    """Of each group the first row stays, or the first with each label: to choose between labels is
    for a person. Among references, a row with an abstract goes before one without."""
    frame = done.table
    texts = join_columns(frame, columns)
    alike, similarities = find_originals(texts, threads, least)
    firsts, lacks_abstract = _by_paper(frame, columns, alike)
    labels = join_columns(frame, label).str.strip_chars().str.to_lowercase()
    groups = pl.DataFrame(
        {"group": firsts, "label": labels, "lacks_abstract": lacks_abstract}
    ).with_row_index("row")
    row, named = pl.col("row").cast(pl.Int64), pl.col("label") != ""
    rank = row + pl.col("lacks_abstract") * frame.height
    best_named = pl.when(named).then(rank).min().over("group")
    kept = (
        pl.when(named)
        .then(rank.min().over("group", "label"))
        .otherwise(best_named.fill_null(rank.min().over("group")))
    )
    groups = groups.select(row, kept_row=kept % frame.height, group="group")
    # Two records of one paper need not be alike at all, and then have no similarity.
    measured = pl.Series(alike == alike[groups["kept_row"].to_numpy()])
    similarity = pl.when(measured).then(pl.Series(similarities.astype(np.float64).round(3)))
    groups = groups.with_columns(similarity=similarity)
    gone = groups["row"] != groups["kept_row"]
    dropped = (
        groups.drop("group")
        .with_columns(text=texts, kept_text=texts[groups["kept_row"]])
        .filter(gone)
    )
    if disputed := groups.filter(~gone)["group"].is_duplicated().sum():
        done.notes.append(
            f"Kept {disputed:,} duplicates whose labels differ. tamis audit finds those."
        )
    sentence = f"Dropped {counted(dropped.height, 'duplicate')}."
    done = done.after(frame.filter(~gone), sentence, duplicates=dropped.height)
    return replace(done, dropped=dropped, origin=done.origin.take((~gone).arg_true()))


def _by_paper(frame: pl.DataFrame, columns: list[str], alike: Int64s) -> tuple[Int64s, Bools]:
    """The first row of each row's group, given that of its text, and which rows lack an abstract.

    Records of one paper are a group however they differ, and different DOIs never are.
    """
    if not has_citations(frame.columns):
        return alike, np.zeros(frame.height, bool)
    citations, are_papers = read_citations(frame), is_bibliographic(columns)
    records = list(map(Record, citations, alike.tolist(), repeat(are_papers)))
    lacking = [are_papers and not one.abstract for one in citations]
    return np.array(group_papers(records)), np.array(lacking)


def _resolved(
    done: Preparation, columns: list[str], threads: int | None, progress: Progress
) -> Preparation:
    from tamis.rewrite.columns import resolve_pronouns_in_texts

    frame, changed = done.table, np.zeros(done.table.height, bool)
    for name in columns:
        cells = as_text(frame[name])
        texts = resolve_pronouns_in_texts(
            cells.fill_null("").to_list(), threads, partial(progress, "Resolving")
        )
        new = pl.Series(name, texts).zip_with(cells.is_not_null(), cells)
        changed |= new.ne_missing(cells).to_numpy()
        frame = frame.with_columns(new.rename(name))
    count = int(changed.sum())
    return done.after(frame, f"Replaced pronouns in {counted(count, 'row')}.", resolved=count)


def _augmented(
    done: Preparation,
    source: Source,
    columns: list[str],
    count: int,
    seed: int,
    wordnet: AnyPath | None,
    progress: Progress,
) -> Preparation:
    """The copies follow all rows. None repeats its source or another copy."""
    from tamis.rewrite.columns import make_synonym_copies

    frame = done.table
    if taken := find_first_column(frame.columns, (SOURCE_ROW_COLUMN, AUGMENTED_COLUMN)):
        raise TamisError(
            f'There is a column "{taken}" already. Augment the file without copies, or rename it.'
        )
    kept = is_data_row(frame, source.subheaders)
    frame = frame.with_columns(as_text(frame[name]).rename(name) for name in columns)
    frame = frame.with_columns(
        pl.int_range(pl.len()).alias(SOURCE_ROW_COLUMN), pl.lit(False).alias(AUGMENTED_COLUMN)
    )
    copies = frame[np.arange(frame.height).repeat(count)].with_columns(**{AUGMENTED_COLUMN: True})
    for name in columns:
        texts, old = frame[name].fill_null("").to_list(), copies[name]
        each = make_synonym_copies(texts, count, seed, wordnet, partial(progress, "Augmenting"))
        new = pl.Series([text for some in each for text in some], dtype=pl.String)
        copies = copies.with_columns(new.zip_with(~is_blank(old), old).rename(name))
    copies = copies.filter(kept.gather(copies[SOURCE_ROW_COLUMN]))
    table = pl.concat([frame, copies])
    keys = table[SOURCE_ROW_COLUMN].cast(str) + "\n" + join_columns(table, columns)
    table = table.filter(keys.is_first_distinct())
    added = table.height - frame.height
    if added < copies.height:
        done.notes.append(
            f"{copies.height - added:,} fewer copies were made, for want of synonyms."
        )
    done = replace(done, origin=done.origin.take(table[SOURCE_ROW_COLUMN]))
    return done.after(table, f"Added {added:,} {'copy' if added == 1 else 'copies'}.", copies=added)
