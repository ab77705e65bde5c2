"""Accuracy, calibration and speed of `fast` and `balanced`, against scikit-learn and fastText.

Its first table is the README's.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import tamis
from benchmarks.common.datasets import Split, parse_sets, read_splits
from benchmarks.common.tables import print_table
from benchmarks.common.timing import best_times
from benchmarks.peers.baselines import (
    FASTTEXT_DEFAULTS,
    FASTTEXT_TUNED,
    EstimatorRun,
    FastTextRun,
    make_tfidf_svm,
)
from tamis.evaluation.metrics import calibration_error

PRESETS = ("fast", "balanced")
MODELS = ("scikit-learn", "fastText", "fastText defaults", *PRESETS)
# scikit-learn's tokeniser cannot split Chinese into words, or see inside a single name. Its scores
# on these sets say nothing of its learner, so they stay out of every mean.
EXCLUDED_FROM_MEANS = ("chinese_news", "names")
SINGLE_TEXTS = 300


class Result(NamedTuple):
    """The figures of one data set, each by model. The last two have the presets only."""

    accuracy: dict[str, float]
    fit_seconds: dict[str, float]
    predict_seconds: dict[str, float]
    calibration_error: dict[str, float]
    single_text_seconds: dict[str, float]


def make_runs(train: Split, test: Split, scratch: Path) -> dict[str, EstimatorRun | FastTextRun]:
    return {
        "scikit-learn": EstimatorRun(make_tfidf_svm(), train, test),
        "fastText": FastTextRun(FASTTEXT_TUNED, train, test, scratch),
        "fastText defaults": FastTextRun(FASTTEXT_DEFAULTS, train, test, scratch),
        **{preset: EstimatorRun(tamis.Classifier(preset), train, test) for preset in PRESETS},
    }


def measure_calibration(model: tamis.Classifier, test: Split) -> float:
    probabilities = model.predict_proba(test.texts)
    correct = model.classes_[probabilities.argmax(axis=1)] == test.labels
    return calibration_error(probabilities.max(axis=1), correct)


def time_single_text(model: tamis.Classifier, test: Split) -> float:
    batches = [[text] for text in test.texts[:: len(test.texts) // SINGLE_TEXTS + 1]]
    times = best_times({"all": lambda: list(map(model.predict, batches))})
    return times["all"] / len(batches)


def measure(folder: Path, scratch: Path) -> Result:
    train, test = read_splits(folder)
    warm_up = Split(train.texts[::20], train.labels[::20])
    for run in make_runs(warm_up, warm_up, scratch).values():
        run.fit()
        run.predict()
    runs = make_runs(train, test, scratch)
    fit_seconds = best_times({name: run.fit for name, run in runs.items()})
    predict_seconds = best_times({name: run.predict for name, run in runs.items()})
    return Result(
        accuracy={name: run.accuracy() for name, run in runs.items()},
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        calibration_error={name: measure_calibration(runs[name].model, test) for name in PRESETS},
        single_text_seconds={name: time_single_text(runs[name].model, test) for name in PRESETS},
    )


def summarise(
    results: dict[str, Result], field: str, mean: Callable[[Iterable[float]], float]
) -> dict[str, float]:
    """Return each model's mean of one figure, over the sets that count towards means."""
    counted = [
        getattr(result, field)
        for name, result in results.items()
        if name not in EXCLUDED_FROM_MEANS
    ]
    return {model: mean(figures[model] for figures in counted) for model in counted[0]}


def print_headline(results: dict[str, Result]) -> None:
    accuracy = summarise(results, "accuracy", fmean)
    rows = [["accuracy", *(f"{accuracy[model]:.3f}" for model in MODELS)]]
    for title, field in (("training", "fit_seconds"), ("prediction", "predict_seconds")):
        seconds = summarise(results, field, geometric_mean)
        speeds = [seconds["scikit-learn"] / seconds[model] for model in MODELS]
        rows.append([f"{title} speed", *(f"{speed:.1f}x" for speed in speeds)])
    for title, field, mean, format_cell in (
        ("calibration error", "calibration_error", fmean, "{:.3f}".format),
        ("one text", "single_text_seconds", geometric_mean, lambda s: f"{s * 1e6:.0f} µs"),
    ):
        means = summarise(results, field, mean)
        rows.append([title, *(format_cell(means[m]) if m in means else "" for m in MODELS)])
    sets = sum(name not in EXCLUDED_FROM_MEANS for name in results)
    print_table(f"Means over {sets} sets that scikit-learn can tokenise", ["", *MODELS], rows)


def print_sets(results: dict[str, Result]) -> None:
    for title, field, format_cell in (
        ("Accuracy", "accuracy", "{:.3f}".format),
        ("Training, in ms", "fit_seconds", lambda s: f"{s * 1e3:,.1f}"),
        ("Prediction, in ms", "predict_seconds", lambda s: f"{s * 1e3:,.1f}"),
    ):
        rows = [
            [name, *(format_cell(getattr(result, field)[model]) for model in MODELS)]
            for name, result in results.items()
        ]
        print_table(title, ["set", *MODELS], rows)


def main() -> None:
    results = {}
    for folder in parse_sets(__doc__):
        print(folder.name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            results[folder.name] = measure(folder, Path(scratch))
    if results.keys() - EXCLUDED_FROM_MEANS:
        print_headline(results)
    print_sets(results)


if __name__ == "__main__":
    main()
