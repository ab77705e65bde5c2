"""`--classes` beside the plain cosine with the names, on two classes at several skews."""

import measuring  # isort: split

import itertools

import numpy as np
import polars as pl
from sets import chosen_sets, read_split

import tamis

SHARES, PAIRS, ROWS, CHARACTERS = (0.5, 0.75, 0.9, 0.98), 6, 500, 400


def accuracies(frame: pl.DataFrame, pair: tuple[str, str], share: float) -> tuple[float, float]:
    """Those of the plain cosine and of tamis, on the rows that it was given."""
    large, small = (frame.filter(label=name) for name in pair)
    count = min(ROWS, large.height / share, small.height / (1 - share))
    rows = pl.concat([large.head(round(count * share)), small.head(round(count * (1 - share)))])
    names = tamis.embed([name.replace("_", " ").lower() for name in pair])
    nearest = np.array(pair)[(tamis.embed(rows["text"]) @ names.T).argmax(axis=1)]
    model = tamis.train(rows.select("text"), classes=list(pair)).model
    return (nearest == rows["label"].to_numpy()).mean(), model.score(*rows)


if __name__ == "__main__":
    found = {share: [] for share in SHARES}
    for folder in chosen_sets(__doc__):
        frame = pl.DataFrame(read_split(folder, "train"), schema=["text", "label"])
        frame = frame.with_columns(pl.col("text").str.head(CHARACTERS))
        frame = frame.sample(fraction=1, shuffle=True, seed=7)
        pairs = list(itertools.permutations(sorted(set(frame["label"])), 2))
        for place in np.random.default_rng(7).permutation(len(pairs))[:PAIRS]:
            for share in SHARES:
                found[share].append(accuracies(frame, pairs[place], share))
    rows = []
    for share, results in found.items():
        plain, ours = np.transpose(results)
        gains = ours - plain
        cells = f"{plain.mean():.3f}", f"{ours.mean():.3f}", f"{gains.min():+.3f}"
        rows.append([f"{share:.0%}", *cells, f"{(gains < -0.0101).sum()} of {gains.size}"])
    header = ["larger class", "plain cosine", "`--classes`", "worst gap", "over a point behind"]
    measuring.print_table("Names alone", header, rows)
