"""The candidates for the reading queue: the latest unread items, and the labelled ones.

Nothing else is read from the project, so a year of items costs no more than a week.
"""

import time
from dataclasses import dataclass

import numpy as np
import polars as pl

from tamis.data.cells import as_text, join_columns
from tamis.data.column_names import TITLE_NAMES, look_up
from tamis.native.arrays import Bools, Int64s
from tamis.project.annotations import AnnotationLog
from tamis.project.documents import read_rows
from tamis.project.settings import Settings
from tamis.project.store import Project

MAX_UNREAD = 10_000
MAX_LABELS = 20_000
# The items of this many recent judgements are included, since an undo makes them unread again.
_UNDO_DEPTH = 500
_MAX_DISPLAY_LENGTH = 300
_SECONDS_PER_DAY = 86_400
_WEB_URL = r"(?i)^https?://\S+$"
_HOST = r"(?i)^https?://(?:[^/?#@]*@)?(?:www\.)?(\[[^\]]*\]|[^/?#:]*)"
# Each part of an item that is displayed, with the column names that can supply it.
_DISPLAY_COLUMNS = {
    "title": TITLE_NAMES,
    "url": ("url", "link"),
    "author": ("author", "by", "submitter"),
    "source": ("source",),
    "published": ("published",),
    "text": ("text", "abstract", "body"),
    "comments": ("comments",),
}


@dataclass(frozen=True)
class Candidates:
    """The candidate items. Both frames have a row for each of `documents`."""

    documents: Int64s
    """Document ids, in ascending order."""
    fields: pl.DataFrame
    """The columns that the model reads."""
    items: pl.DataFrame
    """The columns that the reader sees, without nulls."""
    first_unread: int
    """Unread documents before this id are too old for the queue."""

    def unread(self, is_judged: Bools, settings: Settings) -> Bools:
        """Return which candidates are unjudged, and neither too old nor cleared from the queue."""
        first = max(self.first_unread, settings.read_before)
        return ~is_judged[self.documents] & (self.documents >= first)


def candidate_ids(project: Project, log: AnnotationLog, days: float | None) -> tuple[Int64s, int]:
    """Return the candidates' document ids, and the first id that counts as unread.

    Unread items are limited to those of the last `days`, or without that to the last `MAX_UNREAD`.
    """
    first_unread = log.settings.read_before
    unread = first_unread + (~log.is_judged[first_unread:]).nonzero()[0]
    if days is not None:
        query = "SELECT min(document) FROM items WHERE arrived >= ?"
        first_recent = project.query_value(query, time.time() - _SECONDS_PER_DAY * days)
        first_unread = max(
            first_unread, log.is_judged.size if first_recent is None else first_recent
        )
    elif unread.size > MAX_UNREAD:
        first_unread = int(unread[-MAX_UNREAD])
    judged = [
        *list(log.labels)[-MAX_LABELS:],
        *(judgement.document for judgement in log.judgements[-_UNDO_DEPTH:]),
    ]
    return np.union1d(unread[unread >= first_unread], np.array(judged, np.int64)), first_unread


def read_candidates(
    project: Project, settings: Settings, documents: Int64s, first_unread: int
) -> Candidates:
    """Read these documents from the project."""
    frame, _ = read_rows(project, one_per_document=True, documents=documents.tolist())
    if not frame.height:
        frame = pl.DataFrame(schema=dict.fromkeys(settings.fields or ["title"], pl.String))
    fields = frame[:, list(settings.fields)]
    return Candidates(documents, fields, _display_columns(frame, settings), first_unread)


def _display_columns(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    fallbacks = {"title": settings.columns("text")[:1], "url": settings.columns("url")[:1]}
    blanks = join_columns(frame, [])
    parts = {}
    for part, names in _DISPLAY_COLUMNS.items():
        columns = list(filter(None, (look_up(frame.columns, name) for name in names)))
        columns += fallbacks.get(part, [])
        cells = [as_text(frame[column]).replace("", None) for column in columns]
        parts[part] = pl.select(pl.coalesce(*cells, blanks)).to_series()
    items = pl.DataFrame(parts).with_columns(
        pl.when(pl.col(name).str.contains(_WEB_URL)).then(name).otherwise(pl.lit(""))
        for name in ("url", "comments")
    )
    return items.with_columns(
        # Keep the first line: in a project with one text field, the summary follows the title.
        pl.col("title").str.extract(r"^\s*(.*)").str.head(_MAX_DISPLAY_LENGTH),
        pl.col("text").str.head(_MAX_DISPLAY_LENGTH),
        host=pl.col("url").str.extract(_HOST).fill_null("").str.to_lowercase(),
    )
