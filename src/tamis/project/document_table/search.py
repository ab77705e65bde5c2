"""Searching every column of the documents, and their notes.

The model's fields are searched in the full-text index. The other columns and the notes change in
ways that a contentless index cannot follow, and are short, so they are scanned in memory.
"""

import numpy as np
import polars as pl

from tamis.native.arrays import Bools
from tamis.project.document_table.columns import DocumentColumns, search_form
from tamis.project.document_table.labels import LabelSnapshot, resize
from tamis.project.full_text_search import Term, documents_with_term, parse_query
from tamis.project.store import Project


def match_documents(
    project: Project, text: str, labels: LabelSnapshot, columns: DocumentColumns | None
) -> Bools:
    """Return whether each document matches a query. Its words may be in different columns.

    A query without letters or digits, such as "€", is looked for as it stands.
    """
    query = parse_query(text)
    note_documents = np.array([document for document, _ in labels.notes], np.int64)
    notes = pl.Series([note for _, note in labels.notes], dtype=pl.String)
    if not (query.alternatives or query.excluded):
        is_match = np.zeros(labels.size, bool)
        is_match[note_documents[_contains(notes, text.strip())]] = True
        if columns is not None:
            for column in columns.all_rows.values():
                has_text = columns.with_any_row(_contains(column.cells, text.strip()))
                is_match |= resize(has_text, labels.size, False)
        return is_match

    scanned = [(search_form(notes), note_documents)]
    if columns is not None:
        scanned.append((columns.other_words, columns.row_documents))

    def has_term(term: Term) -> Bools:
        phrase = search_form(pl.Series([" ".join(term.words)]))[0]
        if term.is_prefix:
            phrase = phrase.rstrip()
        hits = [documents[_contains(words, phrase)] for words, documents in scanned]
        hits.append(documents_with_term(project, term))
        return resize(np.bincount(np.concatenate(hits)) > 0, labels.size, False)

    is_match = np.full(labels.size, not query.alternatives)
    for terms in query.alternatives:
        is_match |= np.logical_and.reduce([has_term(term) for term in terms])
    for term in query.excluded:
        is_match &= ~has_term(term)
    return is_match


def _contains(texts: pl.Series, part: str) -> Bools:
    return texts.str.contains(part, literal=True).fill_null(False).to_numpy()
