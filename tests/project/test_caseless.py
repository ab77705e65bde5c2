"""Erasing, searching and filtering find every spelling of a text, in every row."""

from unicodedata import normalize

import polars as pl
import pytest

import tamis
from tamis.project import full_text_search
from tamis.project.annotations import AnnotationLog
from tamis.project.caseless import fold_text, fold_texts, replace_caseless
from tamis.project.document_table.columns import read_columns
from tamis.project.document_table.labels import LabelTracker, Predictions
from tamis.project.document_table.query import Condition, TableQuery, filter_documents
from tamis.project.document_table.search import match_documents
from tamis.project.removal.selection import documents_containing
from tamis.project.store import Project


def find(text, operator="contains", column="name"):
    """Return what erasing, searching and filtering find."""
    with Project("p.db") as project:
        with project.write_transaction():
            full_text_search.index_next_batch(project)
        labels = LabelTracker().snapshot(AnnotationLog(project))
        columns = read_columns(project)
        query = TableQuery(conditions=(Condition(column, operator, text),))
        filtered = filter_documents(query, labels, Predictions.empty(labels.size), columns)
        matched = match_documents(project, text, labels, columns)
        erased = sorted(documents_containing(project, text))
    return erased, matched.nonzero()[0].tolist(), filtered.nonzero()[0].tolist()


@pytest.mark.parametrize("column", ["text", "name"])
def test_every_spelling_is_found(folder, column):
    words = ["Jürgen Weiß", "Οδυσσέας", "김민준", "Андрей", "\ufb01nch"]
    spellings = [[word, normalize("NFD", word), word.upper()] for word in words]
    cells = [spelling for group in spellings for spelling in group]
    table = {"text": ["row"] * len(cells), "name": ["x"] * len(cells), column: cells}
    table["text"] = [f"{text} number{row}" for row, text in enumerate(table["text"])]
    tamis.add("p.db", pl.DataFrame(table), text="text", classes="yes,no")
    for index, group in enumerate(spellings):
        expected = [3 * index, 3 * index + 1, 3 * index + 2]
        for spelling in group:
            assert find(spelling, column=column) == (expected, expected, expected), spelling


def test_a_filter_sees_duplicate_rows(folder):
    table = {"text": ["late parcel", "lost card", "late parcel"], "name": [None, "Ana", "Zoé"]}
    tamis.add("p.db", pl.DataFrame(table), text="text", classes="yes,no")
    assert find("zoé") == ([0], [0], [0])
    assert find("zoé", "lacks")[2] == [1]
    assert find("zoé", "empty")[2] == []


def test_a_column_folds_as_its_texts_do():
    texts = ["İPEK Y\u0131lmaz", "ΟΔΟΣ", "a\u00a0b", "STRAẞE", "\uff21", "e\u0301", "É"]
    expected = ["ipek yilmaz", "οδοσ", "a b", "strasse", "a", "é", "é"]
    assert fold_texts(pl.Series(texts)).to_list() == list(map(fold_text, texts)) == expected


def test_only_the_matching_stretch_is_replaced():
    assert replace_caseless("ß Ju\u0308rgen Weiß, JÜRGEN WEISS.", "jürgen weiss", "-") == "ß -, -."
