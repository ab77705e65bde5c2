"""Cross-validate the presets, and changes to their options, on training rows alone.

This is how defaults are chosen. It never opens a test split.
"""

import measuring  # isort: split

from statistics import fmean

import polars as pl
from sets import chosen_sets, read_split

import tamis

MOST_ROWS = 6_000
VARIANTS = {
    "fast": {"preset": "fast"},
    "balanced": {},
    "no characters": {"char_ngrams": 0},
    "characters 2-4": {"char_ngrams": (2, 4)},
    "single words": {"ngrams": 1},
    "word 1-3-grams": {"ngrams": 3},
    "binary": {"values": "binary"},
    "keep case": {"keep_case": True},
    "stems": {"stem": "english"},
    "stop words": {"stop_words": "english"},
    "min rows 2": {"min_rows": 2},
}

if __name__ == "__main__":
    folders = chosen_sets(__doc__)
    frames = [
        pl.DataFrame(read_split(folder, "train"), schema=["text", "label"]) for folder in folders
    ]
    frames = [frame.sample(min(frame.height, MOST_ROWS), seed=0) for frame in frames]
    rows = []
    for name, options in VARIANTS.items():
        runs = [tamis.train(frame, threshold=None, **options) for frame in frames]
        means = [
            fmean(getattr(run, kind) for run in runs) for kind in ("accuracy", "log_loss", "ece")
        ]
        rows.append([name, *(f"{mean:.4f}" for mean in means)])
    header = ["variant", "accuracy", "log loss", "calibration error"]
    measuring.print_table(f"Held-out means over {len(folders)} sets", header, rows)
