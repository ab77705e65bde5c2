"""What `balanced` gains from unlabelled rows, and how well it is calibrated on those very rows."""

import numpy as np
import polars as pl

import tamis
from benchmarks.common.datasets import parse_sets, read_split, shuffle
from benchmarks.common.tables import print_with_means

LABEL_COUNTS = (100, 200, 1_000)
DRAWS = 3
FILE_ROWS = 2_000
NEW_ROWS = 1_200
BINS = 15
HEADER = ["labels alone", "new rows", "blank rows", "error, new rows", "error, blank rows"]


def score(model: tamis.Classifier, rows: pl.DataFrame) -> tuple[float, float]:
    """Return the accuracy, and the expected calibration error over bins of equal width."""
    probabilities = model.predict_proba(rows["text"])
    confidence = probabilities.max(axis=1)
    correct = model.classes_[probabilities.argmax(axis=1)] == rows["label"].to_numpy()
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return correct.mean(), np.abs(np.bincount(bins, confidence - correct)).sum() / correct.size


def measure(frame: pl.DataFrame, labels: int, seed: int) -> list[float]:
    frame = shuffle(frame, seed)
    labelled = frame[:labels]
    blank = frame[labels:FILE_ROWS]
    new = frame.slice(FILE_ROWS, NEW_ROWS)
    supervised_accuracy, _ = score(tamis.Classifier().fit(*labelled), new)
    self_trained = tamis.Classifier().fit(*labelled, unlabelled=blank["text"])
    new_accuracy, new_error = score(self_trained, new)
    blank_accuracy, blank_error = score(self_trained, blank)
    return [supervised_accuracy, new_accuracy, blank_accuracy, new_error, blank_error]


def main() -> None:
    frames = {folder.name: read_split(folder, "train").to_frame() for folder in parse_sets(__doc__)}
    for labels in LABEL_COUNTS:
        results = {
            name: np.mean([measure(frame, labels, seed) for seed in range(DRAWS)], axis=0)
            for name, frame in frames.items()
        }
        print_with_means(f"{labels:,} labels", HEADER, results)


if __name__ == "__main__":
    main()
