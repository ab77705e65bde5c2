"""The scikit-learn and fastText baselines, and one interface for timing them and tamis."""

import os
import random
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import tamis
from benchmarks.common.datasets import Split

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FASTTEXT_TUNED = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "thread": os.cpu_count()}
# With under ten threads fastText leaves part of its matrix uninitialised. That is harmless in the
# tuned model's large, fresh matrix, but gives NaN in a small one. Its command's default is twelve.
FASTTEXT_DEFAULTS = {"thread": max(os.cpu_count() or 1, 12)}


def make_tfidf() -> TfidfVectorizer:
    """Return the baseline's features: TF-IDF of words and word pairs."""
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def make_tfidf_svm(**options: object) -> Pipeline:
    """Return the scikit-learn baseline. The options go to `LinearSVC`."""
    return make_pipeline(make_tfidf(), LinearSVC(**options))


def make_minilm_logistic(embed: Callable = tamis.embed) -> Pipeline:
    """Return logistic regression on sentence embeddings."""
    return make_pipeline(FunctionTransformer(embed), LogisticRegression(C=10, max_iter=1000))


def load_sentence_transformer():
    """Return MiniLM as sentence-transformers runs it, on the CPU."""
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MINILM, device="cpu")


def to_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """Convert a frame without PyArrow."""
    return pd.DataFrame(frame.to_dict(as_series=False))


def score_hacker_news_recipe(train: pl.DataFrame, test: pl.DataFrame) -> float:
    """Return the AUC of logistic regression on a post's title words, host and author."""
    features = make_column_transformer(
        (CountVectorizer(binary=True), "title"),
        (CountVectorizer(analyzer=lambda url: [urlsplit(url).netloc]), "url"),
        (CountVectorizer(analyzer=lambda author: [author]), "author"),
    )
    model = make_pipeline(features, LogisticRegression(C=0.1))
    model.fit(to_pandas(train.fill_null("")), train["label"])
    probabilities = model.predict_proba(to_pandas(test.fill_null("")))
    return roc_auc_score(test["label"], probabilities[:, 1])


class EstimatorRun:
    """A scikit-learn estimator with its data, so that `fit` and `predict` can be timed."""

    def __init__(self, model: Pipeline | tamis.Classifier, train: Split, test: Split) -> None:
        self.model = model
        self.train = train
        self.test = test

    def fit(self) -> None:
        self.model.fit(*self.train)

    def predict(self) -> np.ndarray:
        return self.model.predict(self.test.texts)

    def accuracy(self) -> float:
        return float(np.mean(self.predict() == np.array(self.test.labels)))


class FastTextRun:
    """fastText with the methods of `EstimatorRun`. Preparing its lines is not timed."""

    def __init__(self, settings: dict, train: Split, test: Split, scratch: Path) -> None:
        self.settings = settings
        self.test = test
        self.test_lines = list(map(tokenise_for_fasttext, test.texts))
        self.classes = sorted(set(train.labels))
        lines = [
            f"__label__{self.classes.index(label)} {tokenise_for_fasttext(text)}\n"
            for text, label in zip(*train, strict=True)
        ]
        random.Random(0).shuffle(lines)
        self.train_file = scratch / "fasttext.txt"
        self.train_file.write_text("".join(lines), encoding="utf-8")

    def fit(self) -> None:
        import fasttext

        self.model = fasttext.train_supervised(str(self.train_file), verbose=0, **self.settings)

    def predict(self) -> tuple:
        return self.model.predict(self.test_lines)

    def accuracy(self) -> float:
        top_labels, _ = self.predict()
        predictions = [self.classes[int(row[0].removeprefix("__label__"))] for row in top_labels]
        return float(np.mean(np.array(predictions) == self.test.labels))


def tokenise_for_fasttext(text: str) -> str:
    """Lower-case a text, and put spaces around punctuation and Chinese characters."""
    return " ".join(re.sub(r"([^\w\s]|[\u4e00-\u9fff])", r" \1 ", text.lower()).split())
