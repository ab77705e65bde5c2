import random
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis.features.near_duplicates import find_originals, group_near_duplicates


def sentences(count, seed=0, words=20):
    rng = random.Random(seed)
    return [[f"w{rng.randrange(5_000)}" for _ in range(words)] for _ in range(count)]


def edited(words, seed):
    at = random.Random(seed).randrange(len(words))
    return " ".join([*words[:at], f"other{seed}", *words[at + 1 :]])


def jaccard(first, second):
    a, b = ({*text.split(), *pairwise(text.split())} for text in (first, second))
    return len(a & b) / len(a | b)


def test_planted_copies_are_found_and_nothing_else():
    every = sentences(3_000)
    texts = [*map(" ".join, every), *(edited(words, n) for n, words in enumerate(every[:500]))]
    expected = [*range(3_000), *range(500)]
    assert (
        group_near_duplicates(texts, 2).tolist()
        == find_originals(texts, 2, 0.7)[0].tolist()
        == expected
    )


_TEXTS = st.lists(
    st.lists(st.sampled_from("abcdef"), max_size=9).map(" ".join), min_size=1, max_size=30
)


@given(_TEXTS, st.sampled_from([0.6, 0.7, 1]))
def test_a_text_is_dropped_only_for_one_that_stays_and_is_near_enough(texts, least):
    repeated, similarities = find_originals(texts, 1, least)
    for row, (text, first) in enumerate(zip(texts, repeated, strict=True)):
        assert repeated[first] == first <= row
        assert first == (repeated[texts.index(text)] if text else row)
        if first != row:
            assert similarities[row] == pytest.approx(jaccard(text, texts[first]))
            assert jaccard(text, texts[first]) >= least


def test_dedupe_does_not_drop_a_text_for_being_near_a_dropped_one():
    (words,) = sentences(1, words=40)
    # Each text has two more of its inner words changed than the one before.
    chain = [
        " ".join(words[at + 20 * (at % 2 and at < end)] for at in range(20))
        for end in range(0, 16, 4)
    ]
    assert jaccard(*chain[:2]) > 0.7 > jaccard(*chain[:3:2])
    assert tamis.prepare(chain, dedupe=True).table["text"].to_list() == chain[::2]


@given(_TEXTS)
def test_every_group_is_held_together_by_similar_pairs(texts):
    firsts = group_near_duplicates(texts, 1)
    for row, (text, first) in enumerate(zip(texts, firsts, strict=True)):
        assert firsts[first] == first <= row
        assert first == (firsts[texts.index(text)] if text else row)
        if first != row:
            others = [one for n, one in enumerate(texts) if firsts[n] == first and n != row]
            assert max(jaccard(text, one) for one in others) >= 0.7


def test_a_chain_of_small_edits_does_not_join_its_ends():
    (words,) = sentences(1, words=200)
    firsts = group_near_duplicates([" ".join(words[n : n + 20]) for n in range(180)], 1)
    assert firsts[0] == firsts[1] != firsts[20]


def test_dedupe_keeps_the_first_and_every_label_and_lists_the_rest(command):
    long = "the parcel that I ordered last week has still not come to my door"
    rows = [
        (long, None),
        (long.upper() + " ", "a"),
        (long + " !", "A"),
        (long, "b"),
        ("other", "a"),
        (None, "a"),
        (None, "a"),
    ]
    pl.DataFrame(rows, ["text", "label"], orient="row").with_row_index("id").write_csv("in.csv")
    run = command(
        "prepare", "in.csv", "--dedupe", "-o", "out.csv", "--dropped", "gone.csv", "--json"
    )
    assert pl.read_csv("out.csv").equals(pl.read_csv("in.csv")[[1, 3, 4, 5, 6]])
    assert [(one["row"], one["kept_row"]) for one in run.json["dropped"]] == [(0, 1), (2, 1)]
    assert (pl.read_csv("gone.csv").height, "labels differ" in run.err) == (2, True)
    assert (
        tamis.prepare([long, long.upper(), long + " !"], dedupe=True, similarity=1).table.height
        == 2
    )


def test_near_copies_of_random_labels_score_as_chance():
    rng, every = random.Random(0), sentences(150)
    rows = [
        (edited(words, 9 * n + copy), label)
        for n, words in enumerate(every)
        for label in rng.choice("ab")
        for copy in range(4)
    ]
    frame = pl.DataFrame(rows, ["text", "label"], orient="row")
    assert tamis.train(frame, preset="fast").accuracy < 0.65
    assert tamis.compare(frame, learners="nb").results[0].accuracy < 0.65


def test_texts_from_a_few_templates_are_still_scored_with_a_note():
    texts = [
        f"{verb} the order that I placed with you last week under the number {n}"
        for n in range(60)
        for verb in ("cancel at once all of", "where in the world is")
    ]
    result = tamis.train({"text": texts, "label": ["a", "b"] * 60}, preset="fast")
    assert result.accuracy == 1 and "patterns" in " ".join(result.notes)
