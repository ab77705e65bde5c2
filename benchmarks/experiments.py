"""`maxent`, `curve`, `tune`, `compare` and `audit`, beside scikit-learn and cleanlab."""

import measuring  # isort: split

import sys
import time
import warnings
from statistics import fmean, geometric_mean

import numpy as np
import polars as pl
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from noise import flipped
from peers import scikit_learn
from sets import Split, chosen_sets, read_split
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, learning_curve
from sklearn.pipeline import make_pipeline

import tamis

MOST_ROWS, MOST_CHARACTERS = 10_000, 3_000_000
SHARES, PENALTIES = (0.1, 0.25, 0.5, 0.75, 1.0), (0.1, 0.3, 1, 3, 10)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def pipeline(learner: str, l2: float = 0.1):
    if learner == "svm":
        return scikit_learn().set_params(linearsvc__C=1 / l2)
    return make_pipeline(scikit_learn()[0], LogisticRegression(C=1 / l2))


def timed(ours, theirs) -> list[float]:
    """Our seconds, and times faster. A peer that takes long is timed once."""
    start = time.perf_counter()
    theirs()
    peer = time.perf_counter() - start
    best = measuring.best_times({"ours": ours} | ({"peer": theirs} if peer < 5 else {}))
    return [best["ours"], min(peer, best.get("peer", peer)) / best["ours"]]


def maxent(train: Split, test: Split) -> list[float]:
    ours, theirs = tamis.Classifier(learner="maxent"), pipeline("maxent", 0.01)
    speed = timed(lambda: ours.fit(*train), lambda: theirs.fit(*train))
    losses = [
        log_loss(test.labels, one.predict_proba(test.texts), labels=one.classes_)
        for one in (theirs, ours)
    ]
    return [*losses, *speed]


def searches(train: Split, _: Split) -> list[float]:
    frame, cells = pl.DataFrame(train, schema=["text", "label"]), []
    for learner in ("svm", "maxent"):
        peer = pipeline(learner)
        options = {"learner": learner, "l2": 0.1, "metric": "accuracy", "threshold": None}
        grid = {f"{peer.steps[1][0]}__C": [1 / l2 for l2 in PENALTIES]}
        cells += timed(
            lambda o=options: tamis.curve(frame, values=SHARES, history=False, **o),
            lambda p=peer: learning_curve(
                p, *train, train_sizes=SHARES, cv=FOLDS, shuffle=True, n_jobs=-1
            ),
        )
        cells += timed(
            lambda o=options: tamis.tune(frame, grid={"l2": PENALTIES}, **o),
            lambda p=peer, g=grid: GridSearchCV(p, g, cv=FOLDS, n_jobs=-1).fit(*train),
        )
    start = time.perf_counter()
    tamis.compare(frame)
    return [*cells, time.perf_counter() - start]


def audit(train: Split, _: Split) -> list[float]:
    cells, found = [], {}

    def cleanlab() -> None:
        vectoriser, learner = clone(pipeline("maxent"))
        codes = np.unique(labels, return_inverse=True)[1]
        matrix = vectoriser.fit_transform(train.texts)
        shares = cross_val_predict(
            learner, matrix, codes, cv=FOLDS, method="predict_proba", n_jobs=-1
        )
        find_label_issues(codes, shares)
        for method in ("self_confidence", "normalized_margin"):
            found[method] = -get_label_quality_scores(codes, shares, method=method)

    def ours() -> None:
        found["ours"] = tamis.audit(frame).table.sort("row")["score"]

    for kind in ("random", "similar"):
        labels, wrong = flipped(train, kind)
        frame = pl.DataFrame({"text": train.texts, "label": labels})
        speed = timed(ours, cleanlab)
        areas = {name: average_precision_score(wrong, scores) for name, scores in found.items()}
        cells += [max(areas["self_confidence"], areas["normalized_margin"]), areas["ours"]]
    return cells + speed


TABLES = {
    maxent: ["log loss: scikit-learn", "log loss: `maxent`", "seconds", "times faster"],
    searches: [
        *(
            f"{job}, {learner}: {unit}"
            for learner in ("svm", "maxent")
            for job in ("curve", "tune")
            for unit in ("seconds", "times faster")
        ),
        "compare: seconds",
    ],
    audit: [
        *(f"{kind}: {who}" for kind in ("random", "similar") for who in ("cleanlab", "`audit`")),
        *("seconds", "times faster"),
    ],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = {}
    for folder in chosen_sets(__doc__):
        train = read_split(folder, "train")
        rows = np.random.default_rng(0).permutation(len(train.texts))[:MOST_ROWS]
        rows = rows[np.cumsum([len(train.texts[row]) for row in rows]) <= MOST_CHARACTERS]
        data[folder.name] = (
            Split(*([one[i] for i in rows] for one in train)),
            read_split(folder, "test"),
        )
    for job, header in TABLES.items():
        results = {}
        for name, splits in data.items():
            results[name] = job(*splits)
            print(job.__name__, name, np.round(results[name], 3), file=sys.stderr)
        columns = zip(header, zip(*results.values(), strict=True), strict=True)
        timing = ["seconds" in title or "faster" in title for title in header]
        results["**mean**"] = [
            (geometric_mean if is_time else fmean)(c)
            for is_time, (_, c) in zip(timing, columns, strict=True)
        ]
        forms = [
            "{:.1f}" if "faster" in t else "{:.2f}" if "seconds" in t else "{:.3f}" for t in header
        ]
        rows = [[name, *map(str.format, forms, cells)] for name, cells in results.items()]
        measuring.print_table(job.__name__, ["set", *header], rows)
