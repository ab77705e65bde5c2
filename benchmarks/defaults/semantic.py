"""Score the constants of the `semantic` preset with 2, 8 and 32 labels a class."""

from contextlib import nullcontext
from statistics import fmean

import tamis
from benchmarks.common.constants import override
from benchmarks.common.datasets import Split, hold_out, parse_sets, read_split, sample_per_class
from benchmarks.common.tables import print_table
from tamis.learners import kernel_ridge, prototypes
from tamis.model import featurize
from tamis.model.training import semantic_blend, semantic_members

VALIDATION_ROWS = 1_000
DRAWS = 3
SHOTS = (2, 8, 32)
VARIANTS = {
    "`semantic`": nullcontext(),
    "kernel half as sharp": override(kernel_ridge, "_SHARPNESS", 1),
    "kernel twice as sharp": override(kernel_ridge, "_SHARPNESS", 4),
    "ridge 0.15": override(kernel_ridge, "_RIDGE", 0.15),
    "ridge 1.5": override(kernel_ridge, "_RIDGE", 1.5),
    "a name is worth 1 row": override(prototypes, "_NAME_ROWS", 1),
    "a name is worth 9 rows": override(prototypes, "_NAME_ROWS", 9),
    "names start at weight 0": override(semantic_members, "_DEFAULT_WEIGHTS", [2.0, 0.0, 1.0, 0.2]),
    "prototypes start at weight 0": override(
        semantic_members, "_DEFAULT_WEIGHTS", [2.0, 0.5, 0.0, 0.2]
    ),
    "no CLS vectors": override(featurize, "_MAX_SENTENCE_CHARACTERS", 0),
    "n-gram members keep their weights": override(semantic_blend, "_LINEAR_DISCOUNT", 0),
}


def mean_accuracy(sets: list[tuple[Split, Split]], shots: int) -> float:
    return fmean(
        tamis.Classifier("semantic").fit(*sample_per_class(train, shots, seed)).score(*validation)
        for train, validation in sets
        for seed in range(DRAWS)
    )


def main() -> None:
    folders = parse_sets(__doc__)
    sets = [hold_out(read_split(folder, "train"), VALIDATION_ROWS) for folder in folders]
    rows = []
    for name, variant in VARIANTS.items():
        with variant:
            rows.append([name, *(f"{mean_accuracy(sets, shots):.4f}" for shots in SHOTS)])
    header = ["variant", *(f"{shots} a class" for shots in SHOTS)]
    print_table(f"Held-out accuracy over {len(sets)} sets", header, rows)


if __name__ == "__main__":
    main()
