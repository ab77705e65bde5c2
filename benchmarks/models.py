"""Accuracy, calibration and speed of both presets, beside scikit-learn and fastText."""

import measuring  # isort: split

import sys
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
from peers import FASTTEXT_DEFAULTS, FASTTEXT_TUNED, Estimator, FastText, scikit_learn
from sets import Split, chosen_sets, read_split

import tamis
from tamis.evaluation.metrics import calibration_error

PRESETS = ("fast", "balanced")
PEERS = ("scikit-learn", "fastText", "fastText defaults")


def entrants(train: Split, test: Split, scratch: Path) -> dict[str, Estimator | FastText]:
    return {
        "scikit-learn": Estimator(scikit_learn(), train, test),
        "fastText": FastText(FASTTEXT_TUNED, train, test, scratch),
        "fastText defaults": FastText(FASTTEXT_DEFAULTS, train, test, scratch),
        **{preset: Estimator(tamis.Classifier(preset), train, test) for preset in PRESETS},
    }


def measure(folder: Path, scratch: Path) -> dict[str, dict[str, float]]:
    train, test = read_split(folder, "train"), read_split(folder, "test")
    sample = Split(train.texts[::20], train.labels[::20])
    for warming in entrants(sample, sample, scratch).values():
        warming.fit()
        warming.predict()
    every = entrants(train, test, scratch)
    results = {
        "fit": measuring.best_times({name: one.fit for name, one in every.items()}),
        "predict": measuring.best_times({name: one.predict for name, one in every.items()}),
        "accuracy": {n: np.mean(np.array(one.labels()) == test.labels) for n, one in every.items()},
        "calibration": {},
        "one text": {},
    }
    singles = [[text] for text in test.texts[:: len(test.texts) // 300 + 1]]
    for preset in PRESETS:
        model = every[preset].model
        shares = model.predict_proba(test.texts)
        right = model.classes_[shares.argmax(axis=1)] == test.labels
        results["calibration"][preset] = calibration_error(shares.max(axis=1), right)
        seconds = measuring.best_times({preset: lambda m=model: list(map(m.predict, singles))})
        results["one text"][preset] = seconds[preset] / len(singles)
    return results


def report(results: dict[str, dict[str, dict[str, float]]]) -> None:
    def table(title, columns, form, summary) -> None:
        cells = [[column(one) for column in columns.values()] for one in results.values()]
        means = [summary(column) for column in zip(*cells, strict=True)]
        name = "**mean**" if summary is fmean else "**geometric mean**"
        rows = [*zip(results, cells, strict=True), (name, means)]
        rows = [[name, *map(form.format, values)] for name, values in rows]
        measuring.print_table(title, ["set", *columns], rows)

    def value(kind, name, scale=1):
        return lambda one: one[kind][name] * scale

    def ratio(kind, peer, preset):
        return lambda one: one[kind][peer] / one[kind][preset]

    columns = {name: value("accuracy", name) for name in (*PEERS, *PRESETS)}
    columns |= {f"{preset}: calibration error": value("calibration", preset) for preset in PRESETS}
    table("Accuracy and calibration", columns, "{:.3f}", fmean)
    for kind in ("fit", "predict"):
        columns = {f"{preset}: ms": value(kind, preset, 1e3) for preset in PRESETS}
        columns |= {f"fast vs {peer}": ratio(kind, peer, "fast") for peer in PEERS}
        columns |= {f"balanced vs {peer}": ratio(kind, peer, "balanced") for peer in PEERS[:2]}
        table(f"`{kind}`: time, and times faster", columns, "{:,.1f}", geometric_mean)
    columns = {preset: value("one text", preset, 1e6) for preset in PRESETS}
    table("One text, in microseconds", columns, "{:.0f}", geometric_mean)


if __name__ == "__main__":
    measured = {}
    for folder in chosen_sets(__doc__):
        print(folder.name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            measured[folder.name] = measure(folder, Path(scratch))
    report(measured)
