"""`add` counts the labels that it changes apart from those that it adds."""

from pathlib import Path

import tamis
from tamis.project.session import Session


def counts(texts, labels):
    result = tamis.add("p.db", {"text": texts, "label": labels})
    return result.added_labels, result.changed_labels


def test_a_label_that_changes_and_changes_back_is_counted_each_time(folder):
    assert counts(["one", "one", "two", "three"], ["a", "a", "b", None]) == (2, 0)
    assert counts(["one", "two", "three"], ["b", "b", "a"]) == (1, 1)
    assert counts(["one", "one", "two"], ["a", "a", "b"]) == (0, 1)
    assert counts(["one", "two"], ["a", None]) == (0, 0)


def test_a_persons_label_that_stands_is_neither_added_nor_changed(folder):
    counts(["one", "two", "three"], ["a", "b", None])
    with Session("p.db") as session:
        session.judge("ana", "request", 2, [1], "search")
    assert counts(["three"], ["b"]) == (0, 0)


def test_add_reports_changed_labels_in_text_and_json(command):
    Path("old.csv").write_text("text,label\nit broke,fault\npay me back,refund\n")
    Path("new.csv").write_text("text,label\nit broke,refund\nit is bent,fault\n")
    assert "Changed" not in command("add", "p.db", "old.csv").out
    assert "1 document and 1 label. Changed 1 label" in command("add", "p.db", "new.csv").out
    found = command("add", "p.db", "old.csv", "--json").json
    assert (found["added_labels"], found["changed_labels"]) == (0, 1)
