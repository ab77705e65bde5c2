"""What `balanced` gains from unlabelled rows, and how honest it is on them. Training rows only."""

import measuring  # isort: split

import numpy as np
import polars as pl
from sets import chosen_sets, read_split

import tamis

SIZES, DRAWS = (100, 200, 1_000), 3
FILE_ROWS, NEW_ROWS, BINS = 2_000, 1_200, 15
HEADER = ["labels alone", "new rows", "blank rows", "error, new rows", "error, blank rows"]


def scores(model: tamis.Classifier, rows: pl.DataFrame) -> tuple[float, float]:
    """Accuracy and calibration error."""
    shares = model.predict_proba(rows["text"])
    right = model.classes_[shares.argmax(axis=1)] == rows["label"].to_numpy()
    bins = np.minimum(shares.max(axis=1) * BINS, BINS - 1).astype(int)
    return right.mean(), np.abs(np.bincount(bins, shares.max(axis=1) - right)).sum() / right.size


def one_draw(frame: pl.DataFrame, size: int, seed: int) -> list[float]:
    frame = frame.sample(fraction=1, shuffle=True, seed=seed)
    labelled, blank, new = frame[:size], frame[size:FILE_ROWS], frame.slice(FILE_ROWS, NEW_ROWS)
    alone = tamis.Classifier().fit(*labelled)
    helped = tamis.Classifier().fit(*labelled, unlabelled=blank["text"])
    accuracies, errors = zip(scores(helped, new), scores(helped, blank), strict=True)
    return [scores(alone, new)[0], *accuracies, *errors]


if __name__ == "__main__":
    frames = {
        folder.name: pl.DataFrame(read_split(folder, "train"), schema=["text", "label"])
        for folder in chosen_sets(__doc__)
    }
    for size in SIZES:
        rows = {
            name: np.mean([one_draw(frame, size, seed) for seed in range(DRAWS)], axis=0).tolist()
            for name, frame in frames.items()
        }
        measuring.print_means(f"{size:,} labels", HEADER, rows)
