"""Cross-validate the constants of the `semantic` blend, on training rows alone."""

import measuring  # isort: split

from contextlib import ExitStack
from statistics import fmean
from unittest.mock import patch

from sets import chosen_sets, draw, parted, read_split

import tamis

SCORED_ROWS, DRAWS = 1_000, 3
KERNEL, PROTOTYPES = "tamis.learners.kernel_ridge.", "tamis.learners.prototypes."
SHARES = "tamis.model.training.semantic_members._SHARES"
VARIANTS = {
    "`semantic`": {},
    "kernel half as sharp": {KERNEL + "_SHARPNESS": 1},
    "kernel twice as sharp": {KERNEL + "_SHARPNESS": 4},
    "ridge 0.15": {KERNEL + "_RIDGE": 0.15},
    "ridge 1.5": {KERNEL + "_RIDGE": 1.5},
    "a name is worth 1 row": {PROTOTYPES + "_NAME_ROWS": 1},
    "a name is worth 9 rows": {PROTOTYPES + "_NAME_ROWS": 9},
    "names start at 0": {SHARES: [2.0, 0.0, 1.0, 0.2]},
    "prototypes start at 0": {SHARES: [2.0, 0.5, 0.0, 0.2]},
    "no openings": {"tamis.model.featurize._A_SENTENCE": 0},
    "words keep their shares": {"tamis.model.training.learners._YIELDED": 0},
}


if __name__ == "__main__":
    sets = [parted(read_split(folder, "train"), SCORED_ROWS) for folder in chosen_sets(__doc__)]
    sizes, rows = (2, 8, 32), []
    for name, constants in VARIANTS.items():
        with ExitStack() as stack:
            for target, value in constants.items():
                stack.enter_context(patch(target, value))
            means = [
                fmean(
                    tamis.Classifier("semantic").fit(*draw(pool, each, seed)).score(*scored)
                    for pool, scored in sets
                    for seed in range(DRAWS)
                )
                for each in sizes
            ]
        rows.append([name, *(f"{mean:.4f}" for mean in means)])
    header = ["variant", *(f"{each} a class" for each in sizes)]
    measuring.print_table(f"Held-out accuracy over {len(sets)} sets", header, rows)
