"""The audit of a rare class, whose true rows get low probabilities just because it is rare."""

import numpy as np
import polars as pl

import tamis


def make_review(seed):
    """Return 1,500 abstracts, of which the first 100 are mostly, but only weakly, on a topic."""
    rng = np.random.default_rng(seed)
    texts = []
    for row in range(1_500):
        topic_share = 0.3 if row < 100 else rng.choice([0.02, 0.25], p=[0.8, 0.2])
        words = rng.integers(20, 400, 40)
        words = np.where(rng.random(40) < topic_share, rng.integers(20, size=40), words)
        texts.append(" ".join(f"w{word}" for word in words))
    return pl.DataFrame({"text": texts, "label": ["include"] * 100 + ["exclude"] * 1_400})


def flagged_rows(frame):
    return set(tamis.audit(frame).table.filter("flagged")["row"])


def test_true_rows_of_a_rare_class_are_seldom_doubted():
    assert len(flagged_rows(make_review(0)) & set(range(100))) <= 5


def test_the_class_that_a_project_looks_for_counts_as_rare_however_many_labels_have_it(folder):
    review = make_review(0)
    # Screening reads the likeliest first: the includes, and the excludes that resemble them.
    likeness = review["text"].str.count_matches(r"\bw1?\d\b")
    is_read = (likeness.rank("ordinal", descending=True) <= 200) | (review["label"] == "include")
    tamis.add("p.tamis.db", review.with_columns(pl.when(is_read).then("label")), positive="include")
    assert len(flagged_rows("p.tamis.db") & set(range(100))) <= 5


def test_off_topic_rows_that_slipped_into_a_rare_class_are_still_found():
    review = make_review(0)
    topic_words = review["text"].str.count_matches(r"\bw1?\d\b")
    slips = (topic_words == 0).arg_true()[:10]
    review = review.with_columns(review["label"].scatter(slips, "include"))
    assert len(flagged_rows(review) & set(slips)) >= 7
