"""Accuracy against the time to train, for every preset and peer. It draws the guide's chart.

Each is trained once, with nothing cached. The chart is written to the current folder.
"""

import measuring  # isort: split

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
from peers import FASTTEXT_TUNED, Estimator, FastText, minilm_logistic, scikit_learn
from sentence_transformers import SentenceTransformer
from setfit_peer import ENCODER, setfit_run
from sets import Split, chosen_sets, read_split

import tamis
from tamis.report import charts
from tamis.report.page import write_charts

PRESETS = ("fast", "balanced", "semantic", "finetune")
# On all of a set's rows, SetFit's one epoch would take weeks.
SETFIT_STEPS = 200


def measured(train: Split, test: Split, scratch: Path) -> dict[str, tuple[float, float]]:
    """The accuracy of each, and its seconds to train."""
    encode = SentenceTransformer(ENCODER, device="cpu").encode
    models = {
        "scikit-learn": Estimator(scikit_learn(), train, test),
        "fastText": FastText(FASTTEXT_TUNED, train, test, scratch),
        "MiniLM, logistic": Estimator(minilm_logistic(encode), train, test),
        **{name: Estimator(tamis.Classifier(name), train, test) for name in PRESETS},
    }
    found = {}
    for name, model in models.items():
        start = time.perf_counter()
        model.fit()
        seconds = time.perf_counter() - start
        found[name] = float(np.mean(np.array(model.labels()) == test.labels)), seconds
        print(name, found[name], file=sys.stderr)
    return found | {"SetFit": setfit_run(train, test, 0, SETFIT_STEPS)}


def chart(points: dict[str, tuple[float, float]]) -> charts.Chart:
    lines = [
        charts.Line(
            kind, *zip(*[p for n, p in points.items() if (n in PRESETS) == ours], strict=True)
        )
        for kind, ours in (("tamis", True), ("peers", False))
    ]
    axes = "seconds to train, on two cores", "mean accuracy"
    drawn = charts.line_chart("choosing", "Accuracy against time", lines, axes, scale="log")
    encoding = drawn.spec["layer"][0]["encoding"]
    encoding["x"]["scale"]["padding"] = encoding["y"]["scale"]["padding"] = 30
    encoding["x"]["axis"] = {"values": [0.01, 0.1, 1, 10, 100, 1000], "format": "~g"}
    names = sorted(points, key=lambda name: name not in PRESETS)
    for row, name in zip(drawn.spec["data"]["values"], names, strict=True):
        row["name"] = name
    label = {"type": "text", "dy": -12, "fontSize": 12}
    drawn.spec["width"] = 520
    drawn.spec["layer"] = [
        {"mark": {"type": "circle", "size": 80, "opacity": 1}, "encoding": encoding},
        {"mark": label, "encoding": encoding | {"text": {"field": "name"}}},
    ]
    return drawn


if __name__ == "__main__":
    os.environ["TAMIS_CACHE_MB"] = "0"
    for preset in PRESETS:
        tamis.Classifier(preset).fit(["warm", "up"], [0, 1])
    with tempfile.TemporaryDirectory() as scratch:
        runs = {
            folder.name: measured(
                *(read_split(folder, s) for s in ("train", "test")), Path(scratch)
            )
            for folder in chosen_sets(__doc__)
        }
    points, rows = {}, []
    for name in next(iter(runs.values())):
        accuracies, seconds = zip(*(run[name] for run in runs.values()), strict=True)
        points[name] = geometric_mean(seconds), fmean(accuracies)
        pairs = zip((*accuracies, points[name][1]), (*seconds, points[name][0]), strict=True)
        rows.append([name, *(f"{accuracy:.3f}, {spent:.3g} s" for accuracy, spent in pairs)])
    measuring.print_table("Accuracy against time", ["", *runs, "mean"], rows)
    write_charts([chart(points)], ".", ["svg"])
