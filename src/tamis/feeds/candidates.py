"""The items that a queue works on: the latest unread ones, and those that have a label.

Nothing else is read from the file, so a year of items costs what a week does.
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

MAX_UNREAD, MOST_LABELS = 10_000, 20_000
# The latest judgements may be undone, and their items are then unread again.
_UNDOABLE = 500
_HOST = r"(?i)^https?://(?:[^/?#@]*@)?(?:www\.)?(\[[^\]]*\]|[^/?#:]*)"
_SHOWN = {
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
    documents: Int64s
    """In rising order."""
    fields: pl.DataFrame
    items: pl.DataFrame
    """What a reader sees of each, with no missing values."""
    first: int
    """Unread documents before this one are too old for the queue."""

    def unread(self, is_judged: Bools, settings: Settings) -> Bools:
        return ~is_judged[self.documents] & (
            self.documents >= max(self.first, settings.read_before)
        )


def candidate_ids(
    project: Project, annotation_log: AnnotationLog, days: float | None
) -> tuple[Int64s, int]:
    """The documents, and the first that counts as unread. `days` replaces the limit on those."""
    first = annotation_log.settings.read_before
    unread = first + (~annotation_log.is_judged[first:]).nonzero()[0]
    if days is not None:
        query = "SELECT min(document) FROM items WHERE arrived >= ?"
        found = project.query_value(query, time.time() - 86_400 * days)
        first = max(first, annotation_log.is_judged.size if found is None else found)
    elif unread.size > MAX_UNREAD:
        first = int(unread[-MAX_UNREAD])
    judged = [
        *list(annotation_log.labels)[-MOST_LABELS:],
        *(j.document for j in annotation_log.judgements[-_UNDOABLE:]),
    ]
    return np.union1d(unread[unread >= first], np.array(judged, np.int64)), first


def read_candidates(
    project: Project, settings: Settings, documents: Int64s, first: int
) -> Candidates:
    frame, _ = read_rows(project, one_per_document=True, among=documents.tolist())
    if not frame.height:
        frame = pl.DataFrame(schema=dict.fromkeys(settings.fields or ["title"], pl.String))
    stand_ins = {"title": settings.columns("text")[:1], "url": settings.columns("url")[:1]}
    shown = {}
    for name, spellings in _SHOWN.items():
        columns = [*filter(None, (look_up(frame.columns, one) for one in spellings))]
        cells = [as_text(frame[one]).replace("", None) for one in columns + stand_ins.get(name, [])]
        shown[name] = pl.select(pl.coalesce(*cells, join_columns(frame, []))).to_series()
    items = pl.DataFrame(shown).with_columns(
        pl.when(pl.col(name).str.contains(r"(?i)^https?://\S+$")).then(name).otherwise(pl.lit(""))
        for name in ("url", "comments")
    )
    items = items.with_columns(
        # Where the project has one text field, an item's summary follows its title in it.
        pl.col("title").str.extract(r"^\s*(.*)").str.head(300),
        pl.col("text").str.head(300),
        host=pl.col("url").str.extract(_HOST).fill_null("").str.to_lowercase(),
    )
    return Candidates(documents, frame[:, list(settings.fields)], items, first)
