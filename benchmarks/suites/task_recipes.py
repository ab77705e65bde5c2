"""`balanced` against a scikit-learn recipe written for each of five sets.

They have several fields, rare classes or several labels to a row.
"""

from collections.abc import Iterator

import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import tamis
from benchmarks.common.datasets import folder_parser, read_frames
from benchmarks.common.tables import print_table
from benchmarks.peers.baselines import (
    make_tfidf,
    make_tfidf_svm,
    score_hacker_news_recipe,
    to_pandas,
)

Scores = Iterator[tuple[str, float, float]]
"""The name of a metric, and its value for the recipe and for tamis."""


def score_names(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    peer = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)), LinearSVC())
    accuracy = peer.fit(train["text"], train["label"]).score(test["text"], test["label"])
    yield "accuracy", accuracy, tamis.train(train, test=test).accuracy


def score_discourse(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    fields = ["arg1", "connective", "arg2"]
    words = make_column_transformer(*((CountVectorizer(binary=True), name) for name in fields))
    peer = make_pipeline(words, LogisticRegression(C=0.3, max_iter=500))
    accuracy = peer.fit(to_pandas(train), train["label"]).score(to_pandas(test), test["label"])
    yield "accuracy", accuracy, tamis.train(train, test=test, text=fields).accuracy


def score_hacker_news(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    for rows in (200, 2_000, train.height):
        latest = train.sort("created_at").tail(rows)
        result = tamis.train(latest, test=test, text="title", url="url", category="author")
        yield f"AUC, latest {rows:,} rows", score_hacker_news_recipe(latest, test), result.auc


def score_land_conflict(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    peer = make_tfidf_svm(class_weight="balanced").fit(train["text"], train["label"])
    f1 = f1_score(test["label"], peer.predict(test["text"]), average="macro")
    yield "macro F1", f1, tamis.train(train, test=test).macro_f1


def score_reuters(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    binariser = MultiLabelBinarizer()
    peer = make_pipeline(make_tfidf(), OneVsRestClassifier(LinearSVC(), n_jobs=-1))
    peer.fit(train["text"], binariser.fit_transform(train["label"].to_list()))
    truth = binariser.transform(test["label"].to_list())
    predictions = peer.predict(test["text"])
    result = tamis.train(train, test=test)
    for average, tamis_f1 in (("micro", result.micro_f1), ("macro", result.macro_f1)):
        f1 = f1_score(truth, predictions, average=average, zero_division=0)
        yield f"{average} F1", f1, tamis_f1


TASKS = {
    "names": score_names,
    "discourse": score_discourse,
    "hacker_news": score_hacker_news,
    "land_conflict": score_land_conflict,
    "reuters": score_reuters,
}


def main() -> None:
    folder = folder_parser(__doc__).parse_args().folder
    rows = [
        [name, metric, f"{peer_score:.3f}", f"{tamis_score:.3f}"]
        for name, score in TASKS.items()
        for metric, peer_score, tamis_score in score(*read_frames(folder / name))
    ]
    print_table("A recipe for each set", ["set", "score", "scikit-learn", "`balanced`"], rows)


if __name__ == "__main__":
    main()
