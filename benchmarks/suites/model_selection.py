"""`maxent`, `curve`, `tune` and `audit`, against scikit-learn and cleanlab.

Each set is cut to 10,000 training rows and three million characters.
"""

import sys
import warnings
from functools import partial
from statistics import fmean, geometric_mean

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, learning_curve
from sklearn.pipeline import Pipeline, make_pipeline

import tamis
from benchmarks.common.datasets import Split, parse_sets, read_splits
from benchmarks.common.tables import print_table
from benchmarks.common.timing import Job, best_times, time_call
from benchmarks.peers.baselines import make_tfidf, make_tfidf_svm

MAX_ROWS = 10_000
MAX_CHARACTERS = 3_000_000
TRAIN_SIZES = (0.1, 0.25, 0.5, 0.75, 1.0)
PENALTIES = (0.1, 0.3, 1, 3, 10)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
FLIPPED_SHARE = 0.1
# A peer that takes longer than this many seconds is timed only once.
SLOW_PEER = 5

Figures = dict[str, float]


def make_peer(learner: str, l2: float) -> Pipeline:
    if learner == "svm":
        return make_tfidf_svm(C=1 / l2)
    return make_pipeline(make_tfidf(), LogisticRegression(C=1 / l2))


def compare_speed(name: str, tamis_job: Job, peer_job: Job) -> Figures:
    peer_seconds = time_call(peer_job)
    jobs = {"tamis": tamis_job}
    if peer_seconds < SLOW_PEER:
        jobs["peer"] = peer_job
    best = best_times(jobs)
    peer_seconds = min(peer_seconds, best.get("peer", peer_seconds))
    return {
        f"{name}: seconds": best["tamis"],
        f"{name}: times faster": peer_seconds / best["tamis"],
    }


def measure_maxent(train: Split, test: Split) -> Figures:
    model = tamis.Classifier(learner="maxent")
    peer = make_peer("maxent", l2=0.01)
    speed = compare_speed("fit", lambda: model.fit(*train), lambda: peer.fit(*train))
    losses = {
        f"log loss: {name}": log_loss(test.labels, m.predict_proba(test.texts), labels=m.classes_)
        for name, m in (("scikit-learn", peer), ("`maxent`", model))
    }
    return losses | speed


def measure_searches(train: Split, _: Split) -> Figures:
    frame = train.to_frame()
    figures = {}
    for learner in ("svm", "maxent"):
        options = {"learner": learner, "l2": 0.1, "metric": "accuracy", "threshold": None}
        peer = make_peer(learner, l2=0.1)
        peer_options = {"cv": FOLDS, "n_jobs": -1}
        figures |= compare_speed(
            f"curve, {learner}",
            partial(tamis.curve, frame, values=TRAIN_SIZES, history=False, **options),
            partial(
                learning_curve, peer, *train, train_sizes=TRAIN_SIZES, shuffle=True, **peer_options
            ),
        )
        learner_step, _ = peer.steps[1]
        grid = {f"{learner_step}__C": [1 / l2 for l2 in PENALTIES]}
        figures |= compare_speed(
            f"tune, {learner}",
            partial(tamis.tune, frame, grid={"l2": PENALTIES}, **options),
            partial(GridSearchCV(peer, grid, **peer_options).fit, *train),
        )
    return figures | {"compare: seconds": time_call(partial(tamis.compare, frame))}


def flip_labels(split: Split, noise: str) -> tuple[Split, np.ndarray]:
    """Return the split with a tenth of its labels changed, and a mask of those rows.

    "random" noise picks any other class, and "similar" the one with the nearest TF-IDF centroid.
    """
    classes, codes = np.unique(split.labels, return_inverse=True)
    rng = np.random.default_rng(0)
    flipped = rng.permutation(codes.size) < FLIPPED_SHARE * codes.size
    wrong_codes = (codes + rng.integers(1, classes.size, codes.size)) % classes.size
    if noise == "similar":
        tfidf = TfidfVectorizer(sublinear_tf=True).fit_transform(split.texts)
        centroids = np.vstack([tfidf[codes == k].mean(axis=0).A for k in range(classes.size)])
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
        similarities = centroids @ centroids.T
        np.fill_diagonal(similarities, -1)
        wrong_codes = similarities.argmax(axis=1)[codes]
    return Split(split.texts, classes[np.where(flipped, wrong_codes, codes)].tolist()), flipped


def rank_with_cleanlab(split: Split) -> list[np.ndarray]:
    """Return how suspect each label is, by each of cleanlab's two scores."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    _, codes = np.unique(split.labels, return_inverse=True)
    tfidf = make_tfidf().fit_transform(split.texts)
    probabilities = cross_val_predict(
        LogisticRegression(C=10), tfidf, codes, cv=FOLDS, method="predict_proba", n_jobs=-1
    )
    # `audit` also flags rows, so the peer's time includes that.
    find_label_issues(codes, probabilities)
    methods = "self_confidence", "normalized_margin"
    return [-get_label_quality_scores(codes, probabilities, method=method) for method in methods]


def rank_with_audit(frame: pl.DataFrame) -> pl.Series:
    return tamis.audit(frame).table.sort("row")["score"]


def measure_audit(train: Split, _: Split) -> Figures:
    figures = {}
    for noise in ("random", "similar"):
        noisy, flipped = flip_labels(train, noise)
        frame = noisy.to_frame()
        precision = partial(average_precision_score, flipped)
        figures[f"{noise}: cleanlab"] = max(map(precision, rank_with_cleanlab(noisy)))
        figures[f"{noise}: `audit`"] = precision(rank_with_audit(frame))
    jobs = partial(rank_with_audit, frame), partial(rank_with_cleanlab, noisy)
    return figures | compare_speed("audit", *jobs)


def limit_size(split: Split) -> Split:
    rows = np.random.default_rng(0).permutation(len(split.texts))[:MAX_ROWS]
    rows = rows[np.cumsum([len(split.texts[row]) for row in rows]) <= MAX_CHARACTERS]
    return Split.from_frame(split.to_frame()[rows])


def print_figures(title: str, by_set: dict[str, Figures]) -> None:
    """Print a row for each set, then the means. Those of times and ratios are geometric."""
    columns = list(next(iter(by_set.values())))
    means = {}
    for column in columns:
        mean = geometric_mean if column.endswith(("seconds", "faster")) else fmean
        means[column] = mean(figures[column] for figures in by_set.values())
    rows = [
        [name, *(f"{figures[column]:.3g}" for column in columns)]
        for name, figures in (by_set | {"**mean**": means}).items()
    ]
    print_table(title, ["set", *columns], rows)


def main() -> None:
    warnings.simplefilter("ignore")
    splits = {folder.name: read_splits(folder) for folder in parse_sets(__doc__)}
    tables = {"maxent": measure_maxent, "Searches": measure_searches, "audit": measure_audit}
    for title, measure in tables.items():
        by_set = {}
        for name, (train, test) in splits.items():
            by_set[name] = measure(limit_size(train), test)
            print(name, by_set[name], file=sys.stderr)
        print_figures(title, by_set)


if __name__ == "__main__":
    main()
