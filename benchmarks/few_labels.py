"""Eight labels a class, or none: `semantic` beside SetFit and MiniLM with logistic regression."""

import measuring  # isort: split

import os
import time

import numpy as np
import polars as pl
from peers import minilm_logistic
from setfit_peer import setfit_run
from sets import Split, chosen_sets, draw, read_split

import tamis
from tamis.encoders.cache import bypass_cache

SHOTS, DRAWS = 8, 5
# With 77 classes SetFit takes 23,000 steps, hours on a CPU. SETFIT_STEPS=0 lets it.
MOST_STEPS = int(os.environ.get("SETFIT_STEPS", "120"))
HEADER = ["MiniLM, logistic", "SetFit", "`semantic`", "with unlabelled rows", "names alone"]


def one_draw(train: Split, test: Split, seed: int) -> list[float]:
    few = draw(train, SHOTS, seed)
    helped = tamis.Classifier("semantic").fit(*few, unlabelled=train.texts).score(*test)
    with bypass_cache():
        start = time.perf_counter()
        model = tamis.Classifier("semantic").fit(*few)
        seconds = time.perf_counter() - start
    theirs, their_seconds = setfit_run(few, test, seed, MOST_STEPS)
    logistic = minilm_logistic().fit(*few).score(*test)
    return [logistic, theirs, model.score(*test), helped, their_seconds, seconds]


if __name__ == "__main__":
    rows = {}
    for folder in chosen_sets(__doc__):
        train, test = (read_split(folder, name) for name in ("train", "test"))
        *scores, theirs, ours = np.mean([one_draw(train, test, seed) for seed in range(DRAWS)], 0)
        pile = pl.DataFrame({"text": train.texts})
        named = tamis.train(pile, classes=sorted(set(train.labels))).model
        rows[folder.name] = [*scores, named.score(*test), theirs, theirs / ours]
    measuring.print_means("Few labels", [*HEADER, "SetFit, seconds", "times faster"], rows)
