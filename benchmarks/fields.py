"""`balanced` beside scikit-learn recipes that were written for each of five sets."""

import measuring  # isort: split

import argparse
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl
from peers import scikit_learn
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import tamis


def ours(train, test, **options):
    return tamis.train(train, test=test, **options)


def table(frame):
    import pandas

    return pandas.DataFrame(frame.to_dict(as_series=False))


def names(train, test):
    peer = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)), LinearSVC())
    theirs = peer.fit(train["text"], train["label"]).score(test["text"], test["label"])
    yield "accuracy", theirs, ours(train, test).accuracy


def discourse(train, test):
    fields = ["arg1", "connective", "arg2"]
    words = make_column_transformer(*((CountVectorizer(binary=True), name) for name in fields))
    peer = make_pipeline(words, LogisticRegression(C=0.3, max_iter=500))
    theirs = peer.fit(table(train), train["label"]).score(table(test), test["label"])
    yield "accuracy", theirs, ours(train, test, text=fields).accuracy


def hacker_news_peer(train, test):
    features = make_column_transformer(
        (CountVectorizer(binary=True), "title"),
        (CountVectorizer(analyzer=lambda url: [urlsplit(url).netloc]), "url"),
        (CountVectorizer(analyzer=lambda author: [author]), "author"),
    )
    peer = make_pipeline(features, LogisticRegression(C=0.1))
    peer.fit(table(train.fill_null("")), train["label"])
    return roc_auc_score(test["label"], peer.predict_proba(table(test.fill_null("")))[:, 1])


def hacker_news(train, test):
    for rows in (200, 2_000, train.height):
        latest = train.sort("created_at").tail(rows)
        result = ours(latest, test, text="title", url="url", category="author")
        yield f"AUC, latest {rows:,} rows", hacker_news_peer(latest, test), result.auc


def land_conflict(train, test):
    peer = scikit_learn().set_params(linearsvc__class_weight="balanced")
    answers = peer.fit(train["text"], train["label"]).predict(test["text"])
    yield "macro F1", f1_score(test["label"], answers, average="macro"), ours(train, test).macro_f1


def reuters(train, test):
    marks = MultiLabelBinarizer().fit(train["label"].to_list())
    peer = make_pipeline(scikit_learn()[0], OneVsRestClassifier(LinearSVC(), n_jobs=-1))
    peer.fit(train["text"], marks.transform(train["label"].to_list()))
    truth, answers = marks.transform(test["label"].to_list()), peer.predict(test["text"])
    result = ours(train, test)
    for kind in ("micro", "macro"):
        theirs = f1_score(truth, answers, average=kind, zero_division=0)
        yield f"{kind} F1", theirs, getattr(result, f"{kind}_f1")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    folder, rows = parser.parse_args().folder, []
    for task in (names, discourse, hacker_news, land_conflict, reuters):
        splits = (
            pl.read_parquet(folder / task.__name__ / f"{s}.parquet") for s in ("train", "test")
        )
        rows += [[task.__name__, name, f"{a:.3f}", f"{b:.3f}"] for name, a, b in task(*splits)]
    measuring.print_table("Field baselines", ["set", "score", "scikit-learn", "`balanced`"], rows)
