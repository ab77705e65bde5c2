import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from tamis import TamisError
from tamis.features import documents, vocabulary
from tamis.features.counts import count_corpus
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import extract_terms
from tamis.features.tokens import format_term

TEXT = Field("text", "text")


def learn(texts, most=10**6, **options):
    settings = FeatureSettings(**options)
    counts = count_corpus({"text": texts}, [TEXT], settings, 2).fields[TEXT]
    known, rows, _ = vocabulary.learn_vocabulary(counts, settings, most)
    names = list(map(format_term, known.lexicon.terms.to_list()))
    return known, names, rows.to_scipy(len(names))


@pytest.mark.parametrize(
    ("values", "theirs"),
    [
        ("tfidf", {"sublinear_tf": True}),
        ("count", {"use_idf": False}),
        ("binary", {"use_idf": False, "binary": True}),
    ],
)
def test_values_match_scikit_learn_across_chunks(noisy, values, theirs):
    texts, _ = noisy(6000, 0.5)
    assert len(documents.split_into_chunks({"text": texts})) > 1
    _, names, ours = learn(texts, values=values)
    expected = TfidfVectorizer(ngram_range=(1, 2), vocabulary=names, **theirs).fit_transform(texts)
    assert abs(ours - expected).max() < 1e-6


def test_unknown_words_count_towards_the_norm():
    known, _, _ = learn(["red", "blue"], ngrams=1)
    rows = known.transform(extract_terms(["red x y z"], "text", FeatureSettings(ngrams=1)), "tfidf")
    assert rows.columns.tolist() == [0, -1, -1, -1]
    assert rows.values[0] == pytest.approx(0.5)


def test_rare_terms_are_dropped_on_request_and_to_bound_the_table():
    texts = ["a b", "a b", "a c"]
    assert learn(texts, min_rows=2)[1] == ["a", "b", "a b"]
    assert learn(texts, most=2)[1] == ["a", "b"]


def test_duplicates_ignore_case_spacing_and_other_fields():
    table = {"text": ["Hi there!", "hi  there !", "hi", "", ""], "by": ["a", "b", "a", "a", "b"]}
    prints = count_corpus(table, [TEXT, Field("by", "category")], FeatureSettings(), 1).fingerprints
    assert prints[0] == prints[1]
    assert np.unique(prints).size == 4


def test_an_overlong_text_is_refused():
    with pytest.raises(TamisError, match="limit is 10,000,000"):
        documents.split_into_chunks({"text": ["a" * 10_000_001]})
