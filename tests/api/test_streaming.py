import random
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis import TamisError
from tamis.data.scratch import ScratchFile
from tamis.features.settings import FeatureSettings
from tamis.features.term_counter import TermCounter
from tamis.features.terms import extract_terms
from tamis.model.out_of_core.shuffle import RANDOM_KEY, Shuffler

SMALL = "300MB"


def made(rows, seed):
    """Three overlapping classes, in order, and a vocabulary that keeps growing."""
    rng = random.Random(seed)
    labels = sorted(rng.choices("abc", [5, 4, 1], k=rows))
    words = [f"w{number}" for number in range(300)]
    leaning = {
        label: list(np.cumsum([4 if number % 10 == at else 1 for number in range(300)]))
        for at, label in enumerate("abc")
    }
    texts = [
        " ".join([*rng.choices(words, cum_weights=leaning[label], k=12), f"n{rng.randrange(rows)}"])
        for label in labels
    ]
    return pl.DataFrame({"text": texts, "label": labels})


@pytest.fixture(scope="module")
def large():
    return made(30_000, 0), made(6_000, 1)


def accuracy(model, test):
    return (model.predict(test["text"]) == test["label"].to_numpy()).mean()


def test_streaming_is_as_accurate_as_memory_and_says_so_truly(large, preset, folder):
    train, test = large
    (folder / "parts").mkdir()
    names = "a.parquet", "b.jsonl.zst", "c.csv.gz"
    for name, part in zip(names, train.iter_slices(10_000), strict=True):
        tamis.prepare(part, f"parts/{name}", dedupe=True)
    streamed = tamis.train("parts", "m.tamis", memory=SMALL, preset=preset)
    assert "Streamed 30,000 rows" in " ".join(streamed.notes)
    whole = tamis.train(train, preset=preset, score=False).model
    found = accuracy(tamis.load("m.tamis"), test)
    assert found > accuracy(whole, test) - 0.01
    assert streamed.scores.accuracy == pytest.approx(found, abs=0.04)
    assert streamed.model.predict_proba(test["text"]).max(axis=1).mean() == pytest.approx(
        found, abs=0.04
    )
    assert sorted(path.name for path in folder.iterdir()) == ["m.tamis", "parts"]


def test_threads_do_not_change_a_streamed_model(large):
    train, test = large
    one, two = (tamis.train(train, memory=SMALL, threads=n, preset="fast").model for n in (1, 2))
    assert np.array_equal(one.predict_proba(test["text"]), two.predict_proba(test["text"]))


def test_lists_of_labels_and_rows_without_one_stream(large):
    train = large[0].with_columns(
        label=pl.when(pl.int_range(pl.len()) % 10 > 0).then(
            pl.concat_list(
                "label", pl.when(pl.col("text").str.contains("w7 ")).then(pl.lit("7"))
            ).list.drop_nulls()
        )
    )
    result = tamis.train(train, memory=SMALL, preset="fast")
    assert result.to_dict()["trained_rows"] == 27_000
    assert "3,000" in result.notes[0]
    assert ["7" in one for one in result.model.predict(["w1 w7 w9", "w1 w8 w9"])] == [True, False]


def test_what_fits_is_trained_as_usual(examples):
    capped, usual = (tamis.train(examples / "tickets.csv", memory=size) for size in ("2GB", None))
    assert capped.scores.accuracy == usual.scores.accuracy


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"preset": "semantic"}, "semantic needs all rows"), ({"memory": "1MB"}, "memory")],
)
def test_what_cannot_stream_is_refused(large, options, cause):
    with pytest.raises(TamisError, match=cause):
        tamis.train(large[0], **{"memory": SMALL} | options)


@given(st.lists(st.lists(st.text("abc ", max_size=12), min_size=1, max_size=6), min_size=1))
def test_a_tally_with_room_counts_as_a_counter_does(batches):
    settings, tally = FeatureSettings(ngrams=1, min_rows=2, edges=False), TermCounter(10_000)
    for batch in batches:
        tally.add(extract_terms(batch, "text", settings), np.ones(len(batch), np.uint64))
    rows = Counter(word for batch in batches for text in batch for word in set(text.split()))
    terms = tally.vocabulary(settings, 10_000)[0].lexicon.terms.to_list()
    assert {term.strip() for term in terms} == {word for word, n in rows.items() if n > 1}


def test_a_full_tally_keeps_the_common_terms():
    settings, tally = FeatureSettings(ngrams=1, edges=False), TermCounter(200)
    for batch in range(100):
        texts = [f"usual b{batch}r{n}" for n in range(50)]
        tally.add(extract_terms(texts, "text", settings), np.ones(50, np.uint64))
    terms = [term.strip() for term in tally.vocabulary(settings, 9_999)[0].lexicon.terms.to_list()]
    assert "usual" in terms
    assert len(terms) <= 200


@given(st.lists(st.integers(1, 300), min_size=1, max_size=5), st.integers(100, 20_000))
def test_shuffling_loses_and_doubles_no_row(sizes, block):
    rng, total = np.random.default_rng(0), 0
    with ScratchFile(None) as scratch:
        shuffler = Shuffler(scratch, block)
        for size in sizes:
            texts = list(map(str, range(total, total := total + size)))
            shuffler.add(
                pl.DataFrame({"text": texts, RANDOM_KEY: rng.integers(0, 2**63, size, np.uint64)})
            )
        assert sorted(pl.concat(shuffler.blocks(0))["text"].cast(int)) == list(range(total))
