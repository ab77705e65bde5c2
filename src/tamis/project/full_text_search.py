"""Full-text search with SQLite's FTS5.

The app fills the index in the background, a batch at a time, so that no import waits for it.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from tamis.native.arrays import Int64s
from tamis.project.caseless import fold_text
from tamis.project.documents import read_document
from tamis.project.store import Project

# Scripts that put no spaces between words are indexed and searched a character at a time.
UNSPACED_CHARACTER = "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])"
# An optional minus, and then a quoted phrase or a word.
_QUERY_TERM = r'(-?)(?:"([^"]*)"|([^\s"]+))'
_MAX_QUERY_TERMS = 50
# Korean joins particles to the end of a word, so its words are searched for as prefixes.
_ENDS_IN_HANGUL = "[\uac00-\ud7a3]$"
_JOINED_LETTERS = {"ss": "ß", "fi": "\ufb01", "fl": "\ufb02"}
_MAX_SPELLINGS = 16
# Labels cannot be saved while a batch is being indexed, so batches are small.
INDEX_BATCH_SIZE = 150


class Term(NamedTuple):
    """A word, or a phrase of several."""

    words: list[str]
    is_prefix: bool

    def to_fts(self) -> str:
        """Return the term in the syntax of FTS5."""
        suffix = "*" if self.is_prefix else ""
        phrases = (f'"{spelling}"{suffix}' for spelling in _list_spellings(" ".join(self.words)))
        return f"({' OR '.join(phrases)})"


class SearchQuery(NamedTuple):
    """A document matches if it has all terms of one alternative, and no excluded term."""

    alternatives: list[list[Term]]
    excluded: list[Term]

    @property
    def words(self) -> list[str]:
        """The words to highlight."""
        return [word for terms in self.alternatives for term in terms for word in term.words]

    def to_fts(self) -> str:
        """Return the query in the syntax of FTS5. It must have an alternative."""
        wanted = " OR ".join(" AND ".join(map(Term.to_fts, terms)) for terms in self.alternatives)
        return " NOT ".join([f"({wanted})", *map(Term.to_fts, self.excluded)])


def unindexed_documents(project: Project) -> range:
    """Return the documents that a search would not find yet."""
    start = project.query_value("SELECT rowid + 1 FROM words ORDER BY rowid DESC LIMIT 1") or 0
    return range(start, project.size())


def index_next_batch(project: Project) -> None:
    """Add the next few documents to the index. Call this inside a transaction."""
    for document in unindexed_documents(project)[:INDEX_BATCH_SIZE]:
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
    parsed = parse_query(query)
    if not parsed.alternatives:
        return [], 0, []
    expression = parsed.to_fts()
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
    return documents, total, parsed.words


def documents_with_term(project: Project, term: Term) -> Int64s:
    """Return every indexed document whose fields have a term."""
    # One string is far quicker to fetch than a row for each of many matches.
    query = "SELECT group_concat(rowid, ' ') FROM words WHERE words MATCH ?"
    return np.fromstring(project.query_value(query, term.to_fts()) or "", np.int64, sep=" ")


def _write_index_entry(project: Project, document: int, command: str | None = None) -> None:
    content = read_document(project, document)
    text = "\n".join(content[0].values()) if content else ""
    statement = "INSERT INTO words (words, rowid, text) VALUES (?, ?, ?)"
    project.database.execute(statement, [command, document, _space_out_characters(text)])


def _list_spellings(phrase: str) -> list[str]:
    """Return the ways to write a phrase that the index's own case folding keeps apart."""
    pieces = re.split(f"({'|'.join(_JOINED_LETTERS)})", fold_text(phrase))
    choices = [{piece, _JOINED_LETTERS.get(piece, piece)} for piece in pieces]
    joined = islice(product(*map(sorted, choices)), _MAX_SPELLINGS)
    spellings = [phrase, *map("".join, joined)]
    decomposed = [unicodedata.normalize("NFD", spelling) for spelling in spellings]
    return list(dict.fromkeys(spellings + decomposed))


def _space_out_characters(text: str) -> str:
    return text if text.isascii() else re.sub(UNSPACED_CHARACTER, r" \1 ", text)


def parse_query(text: str) -> SearchQuery:
    """Parse what a user typed. OR binds less tightly than words that stand side by side."""
    alternatives: list[list[Term]] = [[]]
    excluded: list[Term] = []
    text = unicodedata.normalize("NFC", text)
    for minus, phrase, word in re.findall(_QUERY_TERM, text)[:_MAX_QUERY_TERMS]:
        if word == "OR":
            alternatives.append([])
            continue
        tokens = re.findall(r"[^\W_]+", _space_out_characters(phrase or word))
        if not tokens:
            continue
        is_prefix = word.endswith("*") or bool(re.search(_ENDS_IN_HANGUL, word))
        (excluded if minus else alternatives[-1]).append(Term(tokens, is_prefix))
    return SearchQuery(list(filter(None, alternatives)), excluded)
