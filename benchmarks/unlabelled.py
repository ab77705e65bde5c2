"""What `balanced` gains from unlabelled rows, on training rows alone."""

import measuring  # isort: split

import numpy as np
import polars as pl
from sets import chosen_sets, parted, read_split

import tamis

SIZES, DRAWS = (50, 200, 1_000), 3

if __name__ == "__main__":
    rows = {}
    for folder in chosen_sets(__doc__):
        pool, scored = parted(read_split(folder, "train"), 1_000)
        frame, cells = pl.DataFrame(pool, schema=["text", "label"]), []
        for size in SIZES:
            draws = [frame.sample(fraction=1, shuffle=True, seed=seed) for seed in range(DRAWS)]
            for helped in (False, True):
                piles = [draw["text"][size:] if helped else None for draw in draws]
                models = (
                    tamis.Classifier().fit(*draw[:size], unlabelled=pile)
                    for draw, pile in zip(draws, piles, strict=True)
                )
                cells.append(np.mean([model.score(*scored) for model in models]))
        rows[folder.name] = cells
    header = [name for size in SIZES for name in (f"{size:,} labels", "and the rest")]
    measuring.print_means("Unlabelled rows", header, rows)
