"""`--classes` against the plain cosine with the class names, on two classes at several skews."""

import itertools

import numpy as np
import polars as pl

import tamis
from benchmarks.common.datasets import parse_sets, read_split, shuffle
from benchmarks.common.tables import print_table

MAJORITY_SHARES = (0.5, 0.75, 0.9, 0.98)
PAIRS_PER_SET = 6
MAX_ROWS = 500
MAX_TEXT_LENGTH = 400
SEED = 7


def measure(frame: pl.DataFrame, classes: tuple[str, str], share: float) -> tuple[float, float]:
    """Return the accuracy of the plain cosine and of tamis, on the rows that tamis was given."""
    majority, minority = (frame.filter(label=name) for name in classes)
    count = min(MAX_ROWS, majority.height / share, minority.height / (1 - share))
    majority = majority.head(round(count * share))
    minority = minority.head(round(count * (1 - share)))
    rows = pl.concat([majority, minority])
    name_vectors = tamis.embed([name.replace("_", " ").lower() for name in classes])
    nearest = np.array(classes)[(tamis.embed(rows["text"]) @ name_vectors.T).argmax(axis=1)]
    model = tamis.train(rows.select("text"), classes=list(classes)).model
    return (nearest == rows["label"].to_numpy()).mean(), model.score(*rows)


def main() -> None:
    results = {share: [] for share in MAJORITY_SHARES}
    for folder in parse_sets(__doc__):
        frame = shuffle(read_split(folder, "train").to_frame(), SEED)
        frame = frame.with_columns(pl.col("text").str.head(MAX_TEXT_LENGTH))
        pairs = list(itertools.permutations(sorted(set(frame["label"])), 2))
        for index in np.random.default_rng(SEED).permutation(len(pairs))[:PAIRS_PER_SET]:
            for share in MAJORITY_SHARES:
                results[share].append(measure(frame, pairs[index], share))
    rows = []
    for share, accuracies in results.items():
        cosine, zero_shot = np.transpose(accuracies)
        gains = zero_shot - cosine
        cells = f"{cosine.mean():.3f}", f"{zero_shot.mean():.3f}", f"{gains.min():+.3f}"
        rows.append([f"{share:.0%}", *cells, f"{(gains < -0.0101).sum()} of {gains.size}"])
    header = ["larger class", "plain cosine", "`--classes`", "worst gap", "over a point behind"]
    print_table("Zero-shot", header, rows)


if __name__ == "__main__":
    main()
