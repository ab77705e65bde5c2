"""Replay labelling on documents whose labels are known, hiding each until it is chosen."""

from collections.abc import Callable, Sequence

import numpy as np

from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.active_learning.query_strategy import Ranker, choose
from tamis.project.annotations import Label
from tamis.project.settings import Settings


def simulate_labelling(
    feature_matrix: FeatureMatrix,
    truth: Sequence[Label],
    start: Sequence[int],
    settings: Settings,
    most: int,
    every: int,
    done: Callable[[float], None],
    threads: int | None = 1,
) -> list[tuple[int, str]]:
    """The first `most` documents in the order of reading, and how each was chosen.

    The model is trained again after `every` so many labels.
    """
    order = np.random.default_rng([settings.seed, 1]).random(len(truth)).argsort()
    ranker, is_judged = Ranker(feature_matrix, settings, threads), np.zeros(len(truth), bool)
    read, labels = [(row, "given") for row in start], {row: truth[row] for row in start}
    is_judged[list(start)] = True
    hidden = sum(settings.sought in label for label in truth)
    hidden -= sum(settings.sought in label for label in labels.values())
    ranked: list[int] = []
    due = 0
    while len(read) < most:
        if len(read) >= due:
            # Once the last relevant document is found, no order of the rest changes any figure.
            ahead = len(truth) if settings.sought is not None and not hidden else every
            ranked, due = ranker.rank(labels, is_judged, ahead), len(read) + ahead
            done(len(read) / most)
        chosen = choose(ranked, order, is_judged, (), len(read), settings)
        assert chosen is not None
        read.append(chosen)
        row = chosen[0]
        is_judged[row], labels[row] = True, truth[row]
        hidden -= settings.sought in truth[row]
        while ranked and is_judged[ranked[0]]:
            del ranked[0]
    return read
