"""tamis and its peers behind one interface. Whatever `__init__` does is not timed."""

import os
import random
import re
from collections.abc import Callable
from pathlib import Path

import fasttext
from sets import Split
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import tamis

FASTTEXT_TUNED = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "thread": os.cpu_count()}
# With under ten threads fastText leaves part of its matrix unset. That is harmless in the tuned
# model's large, fresh one, but gives NaN in a small one. Twelve is the default of its command.
FASTTEXT_DEFAULTS = {"thread": max(os.cpu_count() or 1, 12)}


def scikit_learn() -> Pipeline:
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())


def minilm_logistic(embed: Callable = tamis.embed) -> Pipeline:
    return make_pipeline(FunctionTransformer(embed), LogisticRegression(C=10, max_iter=1000))


class Estimator:
    def __init__(self, model: Pipeline | tamis.Classifier, train: Split, test: Split) -> None:
        self.model, self.train, self.test = model, train, test

    def fit(self) -> None:
        self.model.fit(*self.train)

    def predict(self) -> object:
        return self.model.predict(self.test.texts)

    def labels(self) -> list[str]:
        return list(self.model.predict(self.test.texts))


class FastText:
    def __init__(self, settings: dict, train: Split, test: Split, scratch: Path) -> None:
        self.settings, self.file = settings, scratch / "fasttext.txt"
        self.classes = sorted(set(train.labels))
        lines = [
            f"__label__{self.classes.index(label)} {prepared(text)}\n"
            for text, label in zip(*train, strict=True)
        ]
        random.Random(0).shuffle(lines)
        self.file.write_text("".join(lines), encoding="utf-8")
        self.lines = list(map(prepared, test.texts))

    def fit(self) -> None:
        self.model = fasttext.train_supervised(str(self.file), verbose=0, **self.settings)

    def predict(self) -> tuple:
        return self.model.predict(self.lines)

    def labels(self) -> list[str]:
        return [self.classes[int(row[0].removeprefix("__label__"))] for row in self.predict()[0]]


def prepared(text: str) -> str:
    """Lower case, with punctuation and Chinese characters split off."""
    return " ".join(re.sub(r"([^\w\s]|[\u4e00-\u9fff])", r" \1 ", text.lower()).split())
