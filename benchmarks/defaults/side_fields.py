"""Score the weighting of a category or URL beside the text, with few labels.

Such a field must cost little if it is noise, and help if it is not.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

import tamis
from benchmarks.common.datasets import folder_parser
from benchmarks.common.synthetic import sample_zipf
from benchmarks.common.tables import print_with_means

SETS = ("ag_news", "trec", "tweet_emotion", "sst2")
LABEL_COUNTS = (30, 100, 300)
VALIDATION_ROWS = 600
ROLES = {
    "noise, 4 values": "category",
    "noise, 40 values": "category",
    "noise, all differ": "category",
    "noise, URLs": "url",
    "label in 30%": "category",
    "label in 80%": "category",
    "200 authors": "category",
}


def add_side_fields(frame: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Add the columns of `ROLES`. An author keeps to one class in four rows of five."""
    codes = frame["label"].rank("dense").to_numpy().astype(int) - 1
    classes = codes.max() + 1
    rows = frame.height

    def noisy_labels(true_share: float) -> np.ndarray:
        return np.where(rng.random(rows) < true_share, codes, rng.integers(classes, size=rows))

    hosts = sample_zipf(rng, 12, rows)
    sections = rng.integers(5, size=rows)
    columns = {
        "noise, 4 values": rng.integers(4, size=rows),
        "noise, 40 values": sample_zipf(rng, 40, rows),
        "noise, all differ": np.arange(rows),
        "noise, URLs": [f"https://site{hosts[n]}.com/part{sections[n]}/{n}" for n in range(rows)],
        "label in 30%": noisy_labels(0.3),
        "label in 80%": noisy_labels(0.8),
        "200 authors": noisy_labels(0.8) + classes * sample_zipf(rng, 200 // classes, rows),
    }
    return frame.hstack(pl.DataFrame(columns).cast(pl.String))


def measure(frame: pl.DataFrame, learner: str, labels: int, seed: int) -> Iterator[float]:
    """Yield the accuracy with the text alone, and then with each field beside it."""
    rows = frame.sample(labels + VALIDATION_ROWS, shuffle=True, seed=seed)
    rows = add_side_fields(rows, np.random.default_rng(seed))
    for roles in [{}, *({role: column} for column, role in ROLES.items())]:
        features = rows.select("text", *roles.values())
        model = tamis.Classifier(learner=learner, text="text", threads=1, **roles)
        model.fit(features[:labels], rows["label"][:labels])
        yield model.score(features[labels:], rows["label"][labels:])


def main() -> None:
    parser = folder_parser(__doc__)
    parser.add_argument("learners", nargs="*", default=["balanced", "fast"])
    parser.add_argument("--draws", type=int, default=3, help="for each set and size")
    arguments = parser.parse_args()
    frames = [pl.read_parquet(arguments.folder / name / "train.parquet") for name in SETS]
    draws = [(frame, seed) for frame in frames for seed in range(arguments.draws)]
    for learner in arguments.learners:
        results = {}
        for labels in LABEL_COUNTS:
            accuracies = [list(measure(frame, learner, labels, seed)) for frame, seed in draws]
            results[f"{labels} labels"] = np.mean(accuracies, axis=0)
        print_with_means(f"Accuracy of {learner}", ["text alone", *ROLES], results)


if __name__ == "__main__":
    main()
