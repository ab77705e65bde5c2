"""The steps of `tamis prepare`: fetch pages, drop duplicates, resolve pronouns and add copies."""

from dataclasses import dataclass, field
from functools import partial
from itertools import repeat

import numpy as np
import polars as pl

from tamis.data.cells import as_text, is_blank, join_columns
from tamis.data.column_names import AUGMENTED_COLUMN, SOURCE_ROW_COLUMN, find_first_column
from tamis.data.non_data_rows import is_data_row
from tamis.data.origin import Origin
from tamis.data.references.citations import has_citations, is_bibliographic, read_citations
from tamis.data.references.duplicates import Record, group_papers
from tamis.errors import TamisError, plural
from tamis.features.near_duplicates import find_originals
from tamis.native.arrays import Bools, Int64s
from tamis.options.aliases import FilePath
from tamis.progress import Progress
from tamis.report.fetch_failures import describe_fetch_failures


@dataclass
class WorkingTable:
    """A table that each step changes in place, with a record of what the steps did."""

    table: pl.DataFrame
    origin: Origin
    notes: list[str]
    summary: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)

    def record(self, sentence: str, **counts: int) -> None:
        """Record what a step did, in words and in numbers."""
        self.summary.append(sentence)
        self.counts |= counts


def fetch_pages(
    urls: pl.Series, working: WorkingTable, progress: Progress, *, allow_private: bool
) -> dict[str, pl.Series]:
    """Fetch the article behind each URL, and return the columns `text` and `fetch_error`."""
    from tamis.fetch.articles import fetch_articles
    from tamis.fetch.client import FetchError
    from tamis.fetch.urls import parse_typed_url, strip_credentials

    cells = as_text(urls).fill_null("").str.strip_chars().to_list()
    links = [parse_typed_url(cell) for cell in cells]
    distinct_links = dict.fromkeys(filter(None, links))
    outcomes: dict[str, tuple[str | None, str | None]] = {}
    for link, article in fetch_articles(distinct_links, allow_private=allow_private):
        if isinstance(article, FetchError):
            outcomes[link] = None, str(article)
        else:
            outcomes[link] = article.full_text, None
        progress("Fetching", len(outcomes) / len(distinct_links))
    not_a_url = None, "It is no http or https address."
    rows = [
        outcomes.get(link, not_a_url) if cell else (None, None)
        for cell, link in zip(cells, links, strict=True)
    ]
    added = pl.DataFrame(rows, {"text": pl.String, "fetch_error": pl.String}, orient="row")
    failures = [
        (strip_credentials(cell), error)
        for cell, (_, error) in zip(cells, rows, strict=True)
        if error
    ]
    working.notes += describe_fetch_failures(failures)
    fetched = added["text"].count()
    sentence = f"Got the text of {plural(fetched, 'page')}."
    if failures:
        sentence += f" {len(failures):,} failed."
    working.record(sentence, fetched=fetched, failed=len(failures))
    return added.to_dict()


def drop_duplicates(
    working: WorkingTable,
    text_columns: list[str],
    label_columns: list[str],
    min_similarity: float,
    threads: int | None,
) -> pl.DataFrame:
    """Drop exact and near duplicates, and return a table of the rows that were dropped."""
    frame = working.table
    texts = join_columns(frame, text_columns)
    originals, similarities = find_originals(texts, threads, min_similarity)
    groups, lacks_abstract = _group_by_paper(frame, text_columns, originals)
    labels = join_columns(frame, label_columns).str.strip_chars().str.to_lowercase()
    kept_rows = _choose_kept_rows(groups, labels, lacks_abstract)
    rows = pl.int_range(frame.height, eager=True)
    is_dropped = rows != kept_rows
    # Two records of one paper need not have similar texts, and then have no similarity.
    is_measured = pl.Series(originals == originals[kept_rows.to_numpy()])
    dropped = pl.select(
        row=rows,
        kept_row=kept_rows,
        similarity=pl.when(is_measured).then(pl.Series(similarities.astype(np.float64).round(3))),
        text=texts,
        kept_text=texts[kept_rows],
    ).filter(is_dropped)
    if disputed := pl.Series(groups).filter(~is_dropped).is_duplicated().sum():
        working.notes.append(
            f"Kept {disputed:,} duplicates whose labels differ. tamis audit finds those."
        )
    working.table = frame.filter(~is_dropped)
    working.origin = working.origin.take((~is_dropped).arg_true())
    working.record(f"Dropped {plural(dropped.height, 'duplicate')}.", duplicates=dropped.height)
    return dropped


def _group_by_paper(
    frame: pl.DataFrame, text_columns: list[str], originals: Int64s
) -> tuple[Int64s, Bools]:
    """Regroup references by paper. Returns each row's group, and which rows lack an abstract.

    Records of one paper are a group however their texts differ, and different DOIs never are.
    """
    if not has_citations(frame.columns):
        return originals, np.zeros(frame.height, bool)
    citations = read_citations(frame)
    are_papers = is_bibliographic(text_columns)
    records = list(map(Record, citations, originals.tolist(), repeat(are_papers)))
    lacks_abstract = [are_papers and not citation.abstract for citation in citations]
    return np.array(group_papers(records)), np.array(lacks_abstract)


def _choose_kept_rows(groups: Int64s, labels: pl.Series, lacks_abstract: Bools) -> pl.Series:
    """Return the row that stands for each row.

    Of each group the first row stays, or the first with each label, since only a person can choose
    between labels. A reference with an abstract is preferred to one without.
    """
    height = len(labels)
    frame = pl.DataFrame({"group": groups, "label": labels, "lacks_abstract": lacks_abstract})
    row = pl.int_range(height)
    # The lowest rank wins, and a rank modulo the height is its row.
    frame = frame.with_columns(rank=pl.when("lacks_abstract").then(row + height).otherwise(row))
    rank = pl.col("rank")
    has_label = pl.col("label") != ""
    best_labelled = pl.when(has_label).then(rank).min().over("group")
    best = (
        pl.when(has_label)
        .then(rank.min().over("group", "label"))
        .otherwise(best_labelled.fill_null(rank.min().over("group")))
    )
    return frame.select(best % height).to_series()


def resolve_pronouns(
    working: WorkingTable, text_columns: list[str], threads: int | None, progress: Progress
) -> None:
    """Replace the pronouns in each text column with the names that they refer to."""
    from tamis.rewrite.columns import resolve_pronouns_in_texts

    is_changed = np.zeros(working.table.height, bool)
    for name in text_columns:
        cells = as_text(working.table[name])
        texts = cells.fill_null("").to_list()
        texts = resolve_pronouns_in_texts(texts, threads, partial(progress, "Resolving"))
        resolved = pl.Series(name, texts).zip_with(cells.is_not_null(), cells)
        is_changed |= resolved.ne_missing(cells).to_numpy()
        working.table = working.table.with_columns(resolved.rename(name))
    count = int(is_changed.sum())
    working.record(f"Replaced pronouns in {plural(count, 'row')}.", resolved=count)


def add_synonym_copies(
    working: WorkingTable,
    text_columns: list[str],
    subheaders: list[dict[str, str]],
    *,
    count: int,
    seed: int,
    wordnet: FilePath | None,
    progress: Progress,
) -> None:
    """Append up to `count` copies of each row, with synonyms swapped in. No copy is a repeat."""
    from tamis.rewrite.columns import make_synonym_copies

    frame = working.table
    if taken := find_first_column(frame.columns, (SOURCE_ROW_COLUMN, AUGMENTED_COLUMN)):
        raise TamisError(
            f'There is a column "{taken}" already. Augment the file without copies, or rename it.'
        )
    is_data = is_data_row(frame, subheaders)
    frame = frame.with_columns(as_text(frame[name]).rename(name) for name in text_columns)
    frame = frame.with_columns(
        pl.int_range(pl.len()).alias(SOURCE_ROW_COLUMN), pl.lit(False).alias(AUGMENTED_COLUMN)
    )
    copies = frame[np.arange(frame.height).repeat(count)].with_columns(**{AUGMENTED_COLUMN: True})
    for name in text_columns:
        texts = frame[name].fill_null("").to_list()
        by_row = make_synonym_copies(texts, count, seed, wordnet, partial(progress, "Augmenting"))
        rewritten = pl.Series([text for variants in by_row for text in variants], dtype=pl.String)
        original = copies[name]
        copies = copies.with_columns(rewritten.zip_with(~is_blank(original), original).rename(name))
    copies = copies.filter(is_data.gather(copies[SOURCE_ROW_COLUMN]))
    table = pl.concat([frame, copies])
    keys = table[SOURCE_ROW_COLUMN].cast(str) + "\n" + join_columns(table, text_columns)
    working.table = table.filter(keys.is_first_distinct())
    working.origin = working.origin.take(working.table[SOURCE_ROW_COLUMN])
    added = working.table.height - frame.height
    if added < copies.height:
        working.notes.append(
            f"{copies.height - added:,} fewer copies were made, for want of synonyms."
        )
    working.record(f"Added {added:,} {'copy' if added == 1 else 'copies'}.", copies=added)
