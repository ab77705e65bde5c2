"""Both presets beside scikit-learn, on sets that played no part in choosing any default."""

import measuring  # isort: split

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from peers import scikit_learn
from screening import pile
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import tamis


def models(peer=None):
    yield peer or scikit_learn()
    yield from (tamis.Classifier(preset) for preset in ("fast", "balanced"))


def scores_of(model, texts):
    return model.decision_function(texts)


def splits(folder):
    return (pl.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))


def reviews(folder):
    areas = []
    for path in sorted(folder.glob("*.parquet")):
        frame = pile(path, "include")
        texts, labels = (
            (frame["title"] + " " + frame["abstract"]).to_numpy(),
            frame["label"].to_numpy(),
        )
        for train, test in StratifiedKFold(shuffle=True, random_state=0).split(texts, labels):
            fitted = (model.fit(texts[train], labels[train]) for model in models())
            scores = (scores_of(model, texts[test]) for model in fitted)
            areas.append([roc_auc_score(labels[test], one) for one in scores])
    yield "mean AUC, five folds of each", np.mean(areas, axis=0)


def cooking(folder):
    train, test = splits(folder)
    marks = MultiLabelBinarizer().fit(train["label"].to_list())
    table, found = marks.transform(train["label"].to_list()), []
    for model in models(make_pipeline(scikit_learn()[0], OneVsRestClassifier(LinearSVC()))):
        scores = scores_of(model.fit(train["text"], table), test["text"])
        pairs = zip(marks.classes_[scores.argmax(axis=1)], test["label"].to_list(), strict=True)
        found.append(np.mean([best in tags for best, tags in pairs]))
    yield "precision at 1", found


def occupations(folder):
    train, test = splits(folder)
    for label in ("major", "label"):
        fitted = (model.fit(train["text"], train[label]) for model in models())
        found = [model.score(test["text"], test[label]) for model in fitted]
        yield f"accuracy, {train[label].n_unique()} classes", found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    folder = parser.parse_args().folder
    rows = (
        [task.__name__, score, *(f"{figure:.3f}" for figure in figures)]
        for task in (reviews, cooking, occupations)
        for score, figures in task(folder / task.__name__)
    )
    header = ["set", "score", "scikit-learn", "`fast`", "`balanced`"]
    measuring.print_table("Sets that chose no default", header, rows)
