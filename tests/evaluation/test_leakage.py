import random

import polars as pl
import pytest

import tamis


@pytest.fixture(scope="module")
def table(examples):
    frame = pl.read_csv(examples / "tickets.csv")
    return frame.select(text="message", label="topic").with_row_index("id")


def warnings(data, **options):
    notes = tamis.train(data, preset="fast", score=False, **options).notes
    return [note for note in notes if "gives the label away" in note]


CODE = "q" + pl.col("label").rank("dense").cast(str)


def test_honest_words_ids_and_unrelated_categories_raise_no_alarm(table):
    rng = random.Random(0)
    table = table.with_columns(desk=pl.Series([rng.choice("abc") for _ in range(table.height)]))
    assert warnings(table, text="text", category=["id", "desk"]) == []


def test_a_term_in_every_row_does_not_mark_a_class_that_nearly_all_rows_have(noisy):
    texts, labels = noisy(2_000, 0.01)
    assert warnings({"text": [f"{text} ." for text in texts], "label": labels}) == []


@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_column_whose_values_settle_the_label_is_named(table, kind):
    table = table.with_columns(queue=CODE + (pl.col("id") % 3).cast(str))
    fields = {"text": ["text"], "category": []}
    fields[kind].append("queue")
    (warning,) = warnings(table, **fields)
    assert 'the column "queue"' in warning and "100%" in warning


def test_a_column_that_is_filled_for_one_class_alone_is_named(noisy):
    texts, labels = noisy(300, 0.2)
    closed = [f"case {n}" if label == "rare" else None for n, label in enumerate(labels)]
    (warning,) = warnings({"text": texts, "label": labels, "closed": closed}, category="closed")
    assert 'the column "closed"' in warning


def test_a_code_for_each_class_in_the_text_is_named_with_its_class(table):
    (warning,) = warnings(table.with_columns(text=pl.col("text") + " " + CODE))
    assert f'"q1" marks "{table["label"].min()}"' in warning


def test_a_tag_on_the_rows_of_one_class_is_named(table):
    first = table["label"].min()
    tag = pl.when(pl.col("label") == first).then(pl.lit("zq7 ")).otherwise(pl.lit(""))
    (warning,) = warnings(table.with_columns(text=tag + pl.col("text")))
    assert f'"zq7" marks "{first}".' in warning


def test_a_token_anywhere_in_the_rows_of_a_rare_class_is_named_by_experiments_too(noisy):
    rng, (texts, labels) = random.Random(0), noisy(3_000, 0.01)
    for row in (n for n, label in enumerate(labels) if label == "rare"):
        texts[row] = " ".join(rng.sample([*texts[row].split(), "escalated"], 11))
    notes = tamis.compare({"text": texts, "label": labels}, "nb").notes
    assert '"escalated" marks "rare"' in " ".join(notes)


def test_a_section_in_a_url_is_named(table):
    link = "https://example.org/" + CODE + "/" + pl.col("id").cast(str)
    (warning,) = warnings(table.with_columns(link=link), text="text", url="link")
    assert 'a term in "link"' in warning
