"""What a project's quality is measured on, when some of its documents have no label."""

import polars as pl
import pytest

import tamis


@pytest.fixture(scope="module")
def tickets(ticket_frame):
    return ticket_frame.select("message", label="topic").unique("message", maintain_order=True)


def test_a_few_new_rows_leave_the_score_as_it_was_and_are_named(tickets, folder):
    tamis.add("p.tamis.db", tickets[:300], label="label")
    before = tamis.train("p.tamis.db", preset="fast")
    tamis.add("p.tamis.db", tickets[300:320].drop("label"))
    after = tamis.train("p.tamis.db", preset="fast")
    assert after.scores.rows == before.scores.rows == 300
    assert after.scores.accuracy == pytest.approx(before.scores.accuracy, abs=0.03)
    assert any("300 earlier documents" in note and "20 documents" in note for note in after.notes)


def test_a_file_with_a_few_blank_labels_is_scored_on_the_rest(tickets, folder):
    is_labelled = pl.int_range(pl.len()) < 300
    table = tickets[:320].with_columns(pl.when(is_labelled).then("label"))
    tamis.add("p.tamis.db", table, label="label")
    result = tamis.train("p.tamis.db", preset="fast")
    assert result.scores.rows == 300
    assert any("300 documents that came with a label" in note for note in result.notes)


def test_a_small_labelled_file_does_not_stand_in_for_a_large_pool(tickets, folder):
    tamis.add("p.tamis.db", tickets[:100], label="label")
    tamis.add("p.tamis.db", tickets[100:].drop("label"))
    result = tamis.train("p.tamis.db", preset="fast")
    assert result.scores is None
    assert "Quality is unknown" in result.notes[-1]
