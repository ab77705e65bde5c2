"""Simulated active learning: each document's known label is hidden until it is selected."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tamis.data.codebook_entry import CodebookEntry
from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.active_learning.query_strategy import QueryStrategy, Selection, select_next
from tamis.project.annotations import Label
from tamis.project.settings import Settings


def simulate_labelling(
    matrix: FeatureMatrix,
    true_labels: Sequence[Label],
    seed_rows: Sequence[int],
    settings: Settings,
    budget: int,
    retrain_every: int,
    on_progress: Callable[[float], None],
    threads: int | None = 1,
    codebook: Mapping[int, CodebookEntry] | None = None,
) -> list[Selection]:
    """Return the first `budget` documents in the order of labelling, starting with `seed_rows`."""
    size = len(true_labels)
    target_class = settings.target_class
    random_order = np.random.default_rng([settings.seed, 1]).random(size).argsort()
    strategy = QueryStrategy(matrix, settings, threads, codebook)
    selections = [Selection(row, "given") for row in seed_rows]
    labels = {row: true_labels[row] for row in seed_rows}
    is_judged = np.zeros(size, bool)
    is_judged[list(seed_rows)] = True
    relevant_left = sum(target_class in label for label in true_labels)
    relevant_left -= sum(target_class in label for label in labels.values())

    ranking: list[int] = []
    next_retrain = 0
    while len(selections) < budget:
        turn = len(selections)
        if turn >= next_retrain:
            # Once every relevant document is found, the order of the rest changes no metric.
            all_found = target_class is not None and not relevant_left
            batch_size = size if all_found else retrain_every
            ranking = strategy.rank(labels, is_judged, batch_size)
            next_retrain = turn + batch_size
            on_progress(turn / budget)
        selection = select_next(ranking, random_order, is_judged, (), turn, settings)
        assert selection is not None
        selections.append(selection)
        row = selection.document
        is_judged[row] = True
        labels[row] = true_labels[row]
        if target_class in true_labels[row]:
            relevant_left -= 1
        while ranking and is_judged[ranking[0]]:
            del ranking[0]
    return selections
