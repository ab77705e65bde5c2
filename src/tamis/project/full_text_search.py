"""Full-text search with SQLite's FTS5.

The app fills the index in the background, a batch at a time, so that no import waits for it.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tamis.project.documents import read_document
from tamis.project.store import Project

# Scripts that put no spaces between words are indexed and searched a character at a time.
_UNSPACED_CHARACTER = "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])"
# An optional minus, and then a quoted phrase or a word.
_QUERY_TERM = r'(-?)(?:"([^"]*)"|([^\s"]+))'
_MAX_QUERY_TERMS = 50
# Labels cannot be saved while a batch is being indexed, so batches are small.
_INDEX_BATCH_SIZE = 150


def unindexed_documents(project: Project) -> range:
    """Return the documents that a search would not find yet."""
    start = project.query_value("SELECT rowid + 1 FROM words ORDER BY rowid DESC LIMIT 1") or 0
    return range(start, project.size())


def index_next_batch(project: Project) -> None:
    """Add the next few documents to the index. Call this inside a transaction."""
    for document in unindexed_documents(project)[:_INDEX_BATCH_SIZE]:
        _write_index_entry(project, document)


@contextmanager
def reindex(project: Project, document: int) -> Iterator[None]:
    """Keep the index correct across a block that changes a document's text.

    The index is contentless, so an entry can only be deleted while its old text is still there.
    """
    is_indexed = document not in unindexed_documents(project)
    if is_indexed:
        _write_index_entry(project, document, "delete")
    yield
    if is_indexed:
        _write_index_entry(project, document)


def search(project: Project, query: str, limit: int) -> tuple[list[int], int, list[str]]:
    """Return the best `limit` documents, the number of all matches, and the words to highlight.

    All words must occur. The query may use "a phrase", OR, -excluded and prefix*. Any other
    punctuation is treated as text.
    """
    expression, words = _parse_query(query)
    if not expression:
        return [], 0, []
    matches = (
        "FROM words WHERE words MATCH ? "
        "AND rowid NOT IN (SELECT document FROM merges UNION SELECT document FROM removed)"
    )
    with project.read_transaction() as database:
        rows = database.execute(
            f"SELECT rowid {matches} ORDER BY rank LIMIT ?", [expression, limit]
        )
        documents = [document for (document,) in rows]
        total = project.query_value(f"SELECT count(*) {matches}", expression)
    return documents, total, words


def _write_index_entry(project: Project, document: int, command: str | None = None) -> None:
    content = read_document(project, document)
    text = "\n".join(content[0].values()) if content else ""
    statement = "INSERT INTO words (words, rowid, text) VALUES (?, ?, ?)"
    project.database.execute(statement, [command, document, _space_out_characters(text)])


def _space_out_characters(text: str) -> str:
    return text if text.isascii() else re.sub(_UNSPACED_CHARACTER, r" \1 ", text)


def _parse_query(query: str) -> tuple[str, list[str]]:
    """Return a user's query as an FTS5 expression, empty if it asks for nothing, and its words."""
    included: list[str] = []
    excluded: list[str] = []
    words: list[str] = []
    for minus, phrase, word in re.findall(_QUERY_TERM, query)[:_MAX_QUERY_TERMS]:
        if word == "OR":
            if included and included[-1] != "OR":
                included.append("OR")
            continue
        tokens = re.findall(r"[^\W_]+", _space_out_characters(phrase or word))
        if not tokens:
            continue
        wildcard = "*" if word.endswith("*") else ""
        term = f'"{" ".join(tokens)}"{wildcard}'
        if minus:
            excluded.append(term)
        else:
            included.append(term)
            words += tokens
    expression = " ".join(included).removesuffix(" OR")
    if not expression:
        return "", []
    return " NOT ".join([f"({expression})", *excluded]), words
