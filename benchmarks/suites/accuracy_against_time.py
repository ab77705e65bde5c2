"""Accuracy against training time, for every preset and peer.

Each is trained once, with nothing cached. The guide's chart is written to the current folder.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import vl_convert

import tamis
from benchmarks.common.datasets import Split, parse_sets, read_splits
from benchmarks.common.tables import print_table
from benchmarks.common.timing import time_call
from benchmarks.peers.baselines import (
    FASTTEXT_TUNED,
    EstimatorRun,
    FastTextRun,
    load_sentence_transformer,
    make_minilm_logistic,
    make_tfidf_svm,
)
from benchmarks.peers.setfit_baseline import run_setfit

PRESETS = ("fast", "balanced", "semantic", "finetune")
# On all of a set's rows, SetFit's one epoch would take weeks.
SETFIT_STEPS = 200
CHART = Path("choosing.svg")


class Result(NamedTuple):
    accuracy: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.accuracy:.3f}, {self.seconds:.3g} s"


def measure(train: Split, test: Split, scratch: Path) -> dict[str, Result]:
    embed = load_sentence_transformer().encode
    runs = {
        "scikit-learn": EstimatorRun(make_tfidf_svm(), train, test),
        "fastText": FastTextRun(FASTTEXT_TUNED, train, test, scratch),
        "MiniLM, logistic": EstimatorRun(make_minilm_logistic(embed), train, test),
        **{preset: EstimatorRun(tamis.Classifier(preset), train, test) for preset in PRESETS},
    }
    results = {}
    for name, run in runs.items():
        seconds = time_call(run.fit)
        results[name] = Result(run.accuracy(), seconds)
        print(name, results[name], file=sys.stderr)
    results["SetFit"] = Result(*run_setfit(train, test, seed=0, max_steps=SETFIT_STEPS))
    return results


def draw_chart(means: dict[str, Result]) -> str:
    """Return an SVG scatter plot with a named point for each model."""
    points = [
        {"name": name, "kind": "tamis" if name in PRESETS else "peers", **result._asdict()}
        for name, result in means.items()
    ]
    encoding = {
        "x": {
            "field": "seconds",
            "type": "quantitative",
            "title": "seconds to train",
            "scale": {"type": "log", "nice": False, "padding": 30},
            "axis": {"values": [0.01, 0.1, 1, 10, 100, 1000], "format": "~g"},
        },
        "y": {
            "field": "accuracy",
            "type": "quantitative",
            "title": "mean accuracy",
            "scale": {"zero": False, "padding": 30},
        },
        "color": {
            "field": "kind",
            "title": None,
            "scale": {"domain": ["tamis", "peers"], "range": ["#2b83c6", "#e08a00"]},
        },
    }
    layers = [
        {"mark": {"type": "circle", "size": 80, "opacity": 1}},
        {"mark": {"type": "text", "dy": -12}, "encoding": {"text": {"field": "name"}}},
    ]
    frame = {"title": "Accuracy against time", "width": 520, "height": 260}
    spec = frame | {"data": {"values": points}, "encoding": encoding, "layer": layers}
    return vl_convert.vegalite_to_svg(spec)


def main() -> None:
    folders = parse_sets(__doc__)
    os.environ["TAMIS_CACHE_MB"] = "0"
    for preset in PRESETS:
        tamis.Classifier(preset).fit(["warm", "up"], [0, 1])
    with tempfile.TemporaryDirectory() as scratch:
        by_set = [measure(*read_splits(folder), Path(scratch)) for folder in folders]
    means = {}
    rows = []
    for name in by_set[0]:
        results = [by_model[name] for by_model in by_set]
        accuracies, seconds = zip(*results, strict=True)
        means[name] = Result(fmean(accuracies), geometric_mean(seconds))
        rows.append([name, *results, means[name]])
    print_table("Accuracy against time", ["", *(folder.name for folder in folders), "mean"], rows)
    CHART.write_text(draw_chart(means), "utf-8")


if __name__ == "__main__":
    main()
