"""`tamis.compare`: score learners and presets side by side on the same splits."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from tamis.datasets.experiment import Experiment, open_experiment
from tamis.errors import TamisError
from tamis.evaluation import metrics
from tamis.evaluation.metrics import EvalPredictions
from tamis.evaluation.significance import SIGNIFICANCE_LEVEL, Estimate, nan_mean
from tamis.evaluation.trials import Candidate, Trial
from tamis.interface.functions import takes
from tamis.model.config import ModelConfig
from tamis.model.presets import DEFAULT_PRESET, REGISTRY, resolve_name
from tamis.model.serialization import writer
from tamis.native.arrays import Float64s
from tamis.options.commands.compare import CompareOptions
from tamis.options.model import LearnerOptions
from tamis.options.training import DatasetOptions
from tamis.options.values import as_values
from tamis.results.compare import MAX_TOP_K, CompareResult, LearnerScores
from tamis.results.outputs import Outputs

# For each slow learner, the cost of one matrix entry, given the number of outputs. Unless it is
# named, such a learner runs only while its total cost is under `_MAX_COST`: about ten seconds on
# two cores.
_COST_PER_ENTRY: dict[str, Callable[[int], float]] = {
    "svd-svm": lambda outputs: 0.5,
    "forest": lambda outputs: 15,
    "boosting": lambda outputs: 4 * outputs,
}
_MAX_COST = 1_200_000
# The overhead of a row, in matrix entries.
_ENTRIES_PER_ROW = 10
_FIXED_METRICS = ("accuracy", "macro_f1", "log_loss")

_Entries = dict[str, dict[str, Any]]
"""The name of each entry in the comparison, and the parameters that make its model."""


@dataclass(frozen=True)
class _SplitScores:
    """What is kept of one model on one split."""

    measurement: Float64s
    test: dict[str, float]
    train: dict[str, float]
    fixed_metrics: dict[str, float]
    seconds: float
    bytes: int


@takes(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Score learners and presets on the same splits, and test whether the best is really better."""
    outputs = Outputs(report=options.report, charts=options.charts)
    outputs.check(options.data, options.dev, options.unlabelled)
    requested = as_values(options.learners or ())
    requested += [*options.given("learner").values(), *options.given("preset").values()]
    entries = _make_entries(
        _default_learners() if requested in ([], ["all"]) else requested, options
    )
    if not any(REGISTRY[params["learner"]].uses_unlabelled for params in entries.values()):
        options.refuse("unlabelled", where="without balanced or semantic among the learners")

    dataset_options = _dataset_options(options, entries)
    experiment = open_experiment(
        options.data, options.dev, options.metric, dataset_options, options.progress
    )
    names = list(entries) if requested else _drop_slow_learners(list(entries), experiment)
    candidates = [Candidate(entries[name]) for name in names]
    outcomes = experiment.run("Comparing", candidates, partial(_score_split, experiment))
    runs = {names[index]: splits for index, splits in experiment.drop_failed(names, outcomes)}
    return outputs.save_report(_summarise(runs, experiment))


def _default_learners() -> list[str]:
    """Leave out `fast`, which is `svm` under another name, and whatever needs a download."""
    return [name for name, preset in REGISTRY.items() if name != "fast" and not preset.uses_encoder]


def _make_entries(requested: Sequence[str], options: CompareOptions) -> _Entries:
    """Parse names such as "svm" or "semantic:large", and give each the settings that it takes."""
    settings = options.given(*LearnerOptions.declared)
    entries: _Entries = {}
    for text in requested:
        learner, colon, encoder = str(text).partition(":")
        name = resolve_name(DEFAULT_PRESET, learner)
        preset = REGISTRY[name]
        if colon and not preset.uses_encoder:
            raise TamisError(f"{name} has no use for an encoder. Leave out :{encoder}.")
        params = {"learner": name} | {key: settings[key] for key in settings if preset.takes(key)}
        if preset.uses_encoder:
            params["encoder"] = encoder.strip() or options.encoder
        else:
            params["encoder"] = None
        if not preset.members:
            params["descriptions"] = None
        entries[f"{name}{colon}{encoder.strip()}"] = params
    unused = [key for key in settings if not any(key in params for params in entries.values())]
    for params in entries.values():
        # This raises an error for a setting that is invalid, or that no entry takes.
        checked = {key: value for key, value in settings.items() if key in params or key in unused}
        ModelConfig.of(learner=params["learner"], **checked)
    return entries


def _dataset_options(options: CompareOptions, entries: _Entries) -> DatasetOptions:
    """Return the options under which the table is read and counted, once for all entries.

    If any entry has an encoder, the texts are embedded for it. One that uses unlabelled rows is
    preferred, so that those are embedded too.
    """
    shared = options.select(DatasetOptions).without("learner", "preset", *LearnerOptions.declared)
    with_encoder = [
        params for params in entries.values() if REGISTRY[params["learner"]].uses_encoder
    ]
    if not with_encoder:
        return shared
    chosen = max(with_encoder, key=lambda params: REGISTRY[params["learner"]].uses_unlabelled)
    return shared.replace(learner=chosen["learner"], encoder=chosen["encoder"])


def _drop_slow_learners(names: list[str], experiment: Experiment) -> list[str]:
    dataset = experiment.dataset
    rows = dataset.labelled.rows
    size = sum(counts.rows.columns.size for counts in dataset.corpus.fields.values())
    size += _ENTRIES_PER_ROW * rows.frame.height
    outputs = rows.targets.output_classes.size
    slow = [name for name, cost in _COST_PER_ENTRY.items() if size * cost(outputs) > _MAX_COST]
    if slow:
        experiment.notes.append(
            f"Left out what is slow on this much data: {', '.join(slow)}. Give --learners all."
        )
    return [name for name in names if name not in slow]


def _score_split(experiment: Experiment, trial: Trial) -> _SplitScores:
    def score_and_top_k(predictions: EvalPredictions) -> dict[str, float]:
        scores = {"score": experiment.metric.compute(predictions)}
        for k in range(1, MAX_TOP_K + 1):
            scores[f"top_{k}"] = metrics.top_k_accuracy(predictions, k)
        return scores

    model_file = io.BytesIO()
    if trial.number == 0:
        writer.write(trial.model, model_file)
    return _SplitScores(
        measurement=experiment.measure(trial.test),
        test=score_and_top_k(trial.test),
        train=score_and_top_k(trial.train),
        fixed_metrics={
            name: metrics.get_metric(name).compute(trial.test) for name in _FIXED_METRICS
        },
        seconds=trial.seconds,
        bytes=model_file.tell(),
    )


def _summarise(runs: dict[str, list[_SplitScores]], experiment: Experiment) -> CompareResult:
    estimates = {
        name: experiment.estimate([split.measurement for split in splits])
        for name, splits in runs.items()
    }
    winner = max(estimates, key=lambda name: experiment.metric.sign * estimates[name].mean)
    p_values = {
        name: experiment.statistics.difference(estimates[winner], estimate).p
        for name, estimate in estimates.items()
        if name != winner
    }
    return CompareResult(
        results=[_average(name, runs[name], estimates[name], p_values.get(name)) for name in runs],
        winner=winner,
        significant=bool(p_values) and all(p < SIGNIFICANCE_LEVEL for p in p_values.values()),
        experiment=experiment,
        notes=experiment.notes,
    )


def _average(
    name: str, splits: list[_SplitScores], estimate: Estimate, p_value: float | None
) -> LearnerScores:
    def by_key(records: list[dict[str, float]]) -> dict[str, list[float]]:
        return {key: [record[key] for record in records] for key in records[0]}

    test = by_key([split.test for split in splits])
    train = by_key([split.train for split in splits])
    fixed_metrics = by_key([split.fixed_metrics for split in splits])
    return LearnerScores(
        learner=name,
        **{key: nan_mean(values) for key, values in (test | fixed_metrics).items()},
        spread=estimate.spread,
        train_score=nan_mean(train["score"]),
        # The median, because the first splits also pay for importing a library.
        seconds=median(split.seconds for split in splits),
        bytes=splits[0].bytes,
        p_value=p_value,
        test=test,
        train=train,
    )
