"""Full-text search. The app fills the index a little at a time, so that no import waits for it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tamis.project.documents import read_document
from tamis.project.store import Project

# Scripts with no spaces between words are searched a character at a time.
_UNSPACED = "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])"
_MOST_TERMS = 50
# Labels wait while this many are indexed.
_DOCUMENTS_AT_ONCE = 150


def unindexed(project: Project) -> range:
    """The documents that a search would not find yet."""
    start = project.query_value("SELECT rowid + 1 FROM words ORDER BY rowid DESC LIMIT 1") or 0
    return range(start, project.size())


def index_more(project: Project) -> None:
    """Call this inside a transaction."""
    for document in unindexed(project)[:_DOCUMENTS_AT_ONCE]:
        _index(project, document)


@contextmanager
def reindexing(project: Project, document: int) -> Iterator[None]:
    """For a change to a document's text. The index keeps none, so it must be told the old one."""
    indexed = document not in unindexed(project)
    if indexed:
        _index(project, document, "delete")
    yield
    if indexed:
        _index(project, document)


def _index(project: Project, document: int, command: str | None = None) -> None:
    found = read_document(project, document)
    text = "\n".join(found[0].values()) if found else ""
    spaced = text if text.isascii() else re.sub(_UNSPACED, r" \1 ", text)
    statement = "INSERT INTO words (words, rowid, text) VALUES (?, ?, ?)"
    project.database.execute(statement, [command, document, spaced])


def search(project: Project, typed: str, most: int) -> tuple[list[int], int, list[str]]:
    """The best matches, the number of all, and the words that were looked for.

    All words must occur. "A phrase", OR, -without and start* are understood. All else is text.
    """
    wanted, unwanted, words = list[str](), list[str](), list[str]()
    for minus, phrase, word in re.findall(r'(-?)(?:"([^"]*)"|([^\s"]+))', typed)[:_MOST_TERMS]:
        parts = re.findall(r"[^\W_]+", re.sub(_UNSPACED, r" \1 ", phrase or word))
        if word == "OR":
            wanted += ["OR"] if wanted[-1:] not in ([], ["OR"]) else []
        elif parts:
            star = "*" if word.endswith("*") else ""
            (unwanted if minus else wanted).append(f'"{" ".join(parts)}"{star}')
            words += [] if minus else parts
    if not (match := " ".join(wanted).removesuffix(" OR")):
        return [], 0, []
    match = " NOT ".join([f"({match})", *unwanted])
    matches = "FROM words WHERE words MATCH ? AND rowid NOT IN (SELECT document FROM merges)"
    query = f"SELECT rowid {matches} ORDER BY rank LIMIT ?"
    with project.read_transaction() as database:
        best = [document for (document,) in database.execute(query, [match, most])]
        return best, project.query_value(f"SELECT count(*) {matches}", match), words
