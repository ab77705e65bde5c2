"""Fit candidate models on splits of one table, which is counted once for all that can share it."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np

from tamis.data.folds import stratified_order
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.metrics import EvalPredictions
from tamis.evaluation.splits import LabelledRows, Split
from tamis.features.counts import Corpus
from tamis.model.classifier import Classifier
from tamis.model.presets import REGISTRY
from tamis.model.targets import is_imbalanced
from tamis.model.training.fit import fit_counted, resolve_threshold
from tamis.model.training.gradient_descent import DevSet
from tamis.native.arrays import Int64s
from tamis.native.cluster import current_cluster
from tamis.native.threads import core_count, map_in_order

_T = TypeVar("_T")
# The parameters that change what is counted. All others act on the counts.
_COUNTED = (
    "text",
    "category",
    "url",
    "ngrams",
    "keep_case",
    "stem",
    "stop_words",
    "edges",
    "features",
    "encoder",
    "resolve_pronouns",
    "augment",
    "wordnet",
)
_COUNTS_KEPT = 4
_MOST_TRAINING_ROWS_SCORED = 2_000


@dataclass(frozen=True)
class Candidate:
    changes: dict[str, Any] = field(default_factory=dict)
    """Parameters of `Classifier` that differ from the base model's."""
    size: int | None = None
    """How many of a split's training rows to use: the latest if rows have times, else a sample."""
    watched: bool = False
    """Whether to record, in the first split, how the unseen rows score while training goes on."""


@dataclass(frozen=True)
class Trial:
    """One candidate, fitted on one split."""

    number: int
    model: Classifier
    data: LabelledRows
    seen: Int64s
    unseen: LabelledRows
    seconds: float

    @cached_property
    def test(self) -> EvalPredictions:
        return self.predict_test_rows(self.model)

    def predict_test_rows(self, model: Classifier) -> EvalPredictions:
        """The answers on the unseen rows of a model that was made from this one."""
        return self.unseen.predict_with(model).mark_untrained(self.data.targets.take(self.seen))

    @cached_property
    def train(self) -> EvalPredictions:
        rows = self.seen
        if rows.size > _MOST_TRAINING_ROWS_SCORED:
            order = stratified_order(self.data.targets.take(rows).strata(), self.model.seed)
            rows = rows[order[:_MOST_TRAINING_ROWS_SCORED]]
        return self.data.take(rows).predict_with(self.model)


class Trials:
    def __init__(
        self, model: Classifier, data: LabelledRows, corpus: Corpus, dev: DevSet | None = None
    ) -> None:
        """`corpus` is `model`'s count of `data`. `dev` is for stopping early, never for scoring."""
        self.model, self.data, self._dev = model, data, dev
        self._imbalanced = is_imbalanced(data.targets, data.weights)
        self._pile = corpus.unlabelled_documents
        self._counts = {self._counting(model): corpus}

    def build(self, candidate: Candidate) -> Classifier:
        model = Classifier(**self.model.get_params() | candidate.changes)
        # Whether there is a threshold must not flip from split to split.
        return model.set_params(threshold=resolve_threshold(model, self._imbalanced))

    def counted(self, model: Classifier) -> Corpus:
        """The counts that `model` needs. They are shared: train on a `take` of them."""
        key = self._counting(model)
        self._counts[key] = self._counts.pop(key) if key in self._counts else self._recounted(model)
        if len(self._counts) > _COUNTS_KEPT:
            del self._counts[next(iter(self._counts))]
        return replace(self._counts[key], settings=model.feature_settings())

    def _recounted(self, model: Classifier) -> Corpus:
        return model.count(self.data.frame, self._pile)

    def _counting(self, model: Classifier) -> str:
        """Equal for models that can share their counts."""
        recipe = REGISTRY[model.name]
        kind = recipe.uses_encoder, recipe.finetunes, recipe.self_trains and self._pile is not None
        return repr([kind, *(getattr(model, name) for name in _COUNTED)])

    def run(
        self,
        candidates: Sequence[Candidate],
        splits: Sequence[Split],
        measure: Callable[[Trial], _T],
        done: Callable[[float], None] = lambda share: None,
    ) -> Iterator[list[_T] | TamisError]:
        """For each candidate, what `measure` keeps of each split, or why it could not be fitted."""
        finished = 0

        def partly(share: float) -> None:
            done((finished + share) / (len(candidates) * len(splits)))

        for _, alike in groupby(candidates, lambda one: self._counting(self.build(one))):
            batch = list(alike)
            outcomes = self._run_alike(batch, splits, measure, partly)
            for _ in batch:
                results = []
                for result in islice(outcomes, len(splits)):
                    results.append(result)
                    finished += 1
                    partly(0)
                errors = [result for result in results if isinstance(result, TamisError)]
                yield errors[0] if errors else results  # type: ignore[misc]

    def _run_alike(
        self,
        batch: list[Candidate],
        splits: Sequence[Split],
        measure: Callable[[Trial], _T],
        done: Callable[[float], None],
    ) -> Iterator[_T | TamisError]:
        jobs = [(candidate, number) for candidate in batch for number in range(len(splits))]
        try:
            corpus = self.counted(self.build(batch[0]))
        except TamisError as error:
            return iter([error] * len(jobs))
        cores = self.model.threads or core_count()
        # Users' functions need not be safe to call from several threads, and PyTorch is not.
        alone = corpus.settings.functions or corpus.documents is not None
        workers = 1 if alone else min(cores, len(jobs))

        def measured(trial: Trial | TamisError) -> _T | TamisError:
            if isinstance(trial, TamisError):
                return trial
            try:
                return measure(replace(trial, data=self.data))
            except TamisError as error:
                return error

        if (remote := current_cluster.get()) is not None:
            bare = copy.copy(self)
            bare._counts = {}
            return map(measured, remote.map_in_order(_fitted_there, (bare, corpus, splits), jobs))

        def run(job: tuple[Candidate, int]) -> _T | TamisError:
            return measured(self.tried(corpus, *job, splits[job[1]], cores // workers, done))

        return map_in_order(run, jobs, workers, ahead=len(jobs))

    def tried(
        self,
        corpus: Corpus,
        candidate: Candidate,
        number: int,
        split: Split,
        threads: int,
        done: Callable[[float], None] = lambda share: None,
    ) -> Trial | TamisError:
        try:
            model = self.build(candidate).set_params(threads=threads)
            return self._fitted(model, corpus, candidate, number, split, done)
        except TamisError as error:
            return error

    def _fitted(
        self,
        model: Classifier,
        corpus: Corpus,
        candidate: Candidate,
        number: int,
        split: Split,
        done: Callable[[float], None],
    ) -> Trial:
        data, seen, dev = self.data, split.train, self._dev
        if candidate.size is not None and candidate.size < seen.size:
            if data.times is None:
                order = stratified_order(data.targets.take(seen).strata(), model.seed + number)
                seen = seen[np.sort(order[: candidate.size])]
            else:
                seen = seen[-candidate.size :]
        targets = data.targets.take(seen)
        if not targets.multi_label and np.ptp(targets.codes) == 0:
            raise TamisError(
                f"A split would train on {counted(seen.size, 'row')} of one class alone, "
                f"{quoted(targets.classes[targets.codes[:1]])}. Use more rows or another split."
            )
        unseen = split.test if isinstance(split.test, LabelledRows) else data.take(split.test)
        watched = candidate.watched and not number and model.recipe().uses_gradient_descent
        if watched:
            documents = model.documents(unseen.frame, corpus.named_fields)
            dev = DevSet(documents, unseen.targets, stops=False)
        start = time.perf_counter()
        counts = replace(corpus, settings=model.feature_settings()).take(seen)
        fit_counted(model, counts, targets, data.weights[seen], dev=dev, record=watched, done=done)
        return Trial(number, model, data, seen, unseen, time.perf_counter() - start)


def _fitted_there(
    shared: tuple[Trials, Corpus, Sequence[Split]], job: tuple[Candidate, int]
) -> Trial | TamisError:
    """On another machine. The caller has the table, so it is not sent back."""
    trials, corpus, splits = shared
    trial = trials.tried(corpus, *job, splits[job[1]], 1)
    if isinstance(trial, TamisError):
        return trial
    return replace(trial, data=trial.data.take(trial.seen[:0]))
