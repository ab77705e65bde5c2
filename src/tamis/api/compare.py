"""`tamis.compare`: learners and presets side by side on the same splits."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from tamis.data.files import AnyPath
from tamis.datasets.experiment import Experiment, open_experiment
from tamis.distributed import taking_ray
from tamis.errors import TamisError
from tamis.evaluation import metrics
from tamis.evaluation.significance import SIGNIFICANCE_LEVEL, Estimate, nan_mean
from tamis.evaluation.trials import Candidate, Trial
from tamis.model.config import ModelConfig
from tamis.model.presets import REGISTRY, resolve_name
from tamis.model.serialization import writer
from tamis.options.unused import among, refuse
from tamis.options.values import LEARNING, as_values
from tamis.progress import Progress, no_progress
from tamis.report import charts
from tamis.report.blocks import Block, Heading, ReportTable, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.result import Result

# Unless they are named, these run only while matrix entries times their factor, for the number of
# outputs, stay under `_MOST_WORK`: about ten seconds on two cores.
_SLOW: dict[str, Callable[[int], float]] = {
    "svd-svm": lambda outputs: 0.5,
    "forest": lambda outputs: 15,
    "boosting": lambda outputs: 4 * outputs,
}
_MOST_WORK, _ENTRIES_A_ROW = 1_200_000, 10


@dataclass(frozen=True)
class Entry:
    learner: str
    score: float
    """The mean of the chosen metric on unseen rows."""
    spread: float
    accuracy: float
    macro_f1: float
    log_loss: float
    top_1: float
    top_2: float
    top_3: float
    train_score: float
    seconds: float
    """The median time to fit one split, from counted terms."""
    bytes: int
    """The size of the first split's model file."""
    p_value: float | None
    """That of the winner's lead over this learner."""
    test: dict[str, list[float]]
    train: dict[str, list[float]]
    """`score` and the top-k accuracies in each split."""


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    title = "Comparison of learners"
    results: list[Entry]
    """In the order in which they were asked for."""
    winner: str
    significant: bool
    """Whether the winner's lead over every other learner is beyond chance."""
    experiment: Experiment
    notes: list[str]

    def blocks(self) -> list[Block]:
        metric = self.experiment.metric
        others = {"accuracy": "accuracy", "macro_f1": "macro F1", "log_loss": "log loss"}
        others |= {f"top_{k}": f"top-{k}" for k in self._tops()[1:]}
        others.pop(metric.name, None)
        titles = {"score": metric.title, "spread": "±", "train_score": "on train", **others}
        header = "learner", *titles.values(), "seconds", "MB", "p"
        rows = []
        for one in self._ranked():
            scores = [getattr(one, name) for name in titles]
            rows.append((one.learner, *scores, one.seconds, one.bytes / 1e6, one.p_value))
        return [self.experiment.describe(), self._verdict(), ReportTable(header, rows)]

    def details(self) -> list[Block]:
        ranked, title = self._ranked(), self.experiment.metric.title
        shown = {f"top_{k}": f"top-{k} accuracy" for k in self._tops()}
        if title not in ("accuracy", *shown.values()):
            shown = {"score": title} | shown
        boxes = [
            charts.box_plot(
                key.replace("_", "-"),
                name[0].upper() + name[1:],
                {one.learner: {"test": one.test[key], "train": one.train[key]} for one in ranked},
                name,
            )
            for key, name in shown.items()
        ]
        seconds = [charts.Bar(one.learner, one.seconds) for one in ranked]
        sizes = [charts.Bar(one.learner, one.bytes / 1e6) for one in ranked]
        return [
            f"± is {self.experiment.statistics.spread_name}. p tests the winner's lead.",
            Heading("Scores in each split"),
            "A wide gap between train and test means that a learner memorises its rows.",
            *boxes,
            Heading("Cost"),
            charts.bar_chart("time", "Time to fit one split", seconds, "seconds"),
            charts.bar_chart("size", "Size of the model file", sizes, "MB"),
        ]

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"results": self.results, "winner": self.winner}
        found |= {"significant": self.significant, "notes": self.notes}
        return to_json_safe(self.experiment.to_dict() | found)

    def _tops(self) -> range:
        return range(1, min(max(self.experiment.dataset.labelled.rows.targets.classes.size, 2), 4))

    def _ranked(self) -> list[Entry]:
        return sorted(self.results, key=lambda one: -self.experiment.metric.sign * one.score)

    def _verdict(self) -> str:
        best, *rest = self._ranked()
        text = f"Best: {best.learner}, with {self.experiment.metric.title} {best.score:.3f}."
        close = [one for one in rest if (one.p_value or 0) >= SIGNIFICANCE_LEVEL]
        if close:
            names = ", ".join(f"{one.learner} (p = {one.p_value:.2f})" for one in close)
            return f"{text} Its lead could be chance over {names}."
        worst = max((one.p_value or 0 for one in rest), default=None)
        if worst is None:
            return text
        return f"{text} Its lead over every other is beyond chance (p ≤ {max(worst, 0.001):.3f})."


@taking_ray
def compare(
    data: Any,
    learners: str | Sequence[str] | None = None,
    *,
    metric: str | None = None,
    dev: Any = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Comparison:
    """Score learners and presets on the same splits. Options are those of `tamis compare`.

    A setting, such as `l2`, applies to each learner that has it. "semantic:large" gives one entry
    an encoder of its own.
    """
    outputs = Outputs(report=report, charts=charts)
    outputs.check(data, dev, options.get("unlabelled"))
    chosen = options.pop("learner", None), options.pop("preset", None)
    asked = [*as_values(learners or ()), *filter(None, chosen)]
    # `fast` is `svm` under another name, and encoders need a download.
    usual = [
        name for name, recipe in REGISTRY.items() if name != "fast" and not recipe.uses_encoder
    ]
    changes = _changes(usual if asked in ([], ["all"]) else asked, options)
    if not any(REGISTRY[one["learner"]].uses_unlabelled for one in changes.values()):
        refuse(among(options, "unlabelled"), "without balanced or semantic among the learners")
    # The table is opened for a model with an encoder if one runs: `semantic` before others, so that
    # it gets the unlabelled rows.
    for name in ("finetune", "semantic"):
        for change in [one for one in changes.values() if one["learner"] == name][:1]:
            options |= {key: change[key] for key in ("learner", "encoder")}

    experiment = open_experiment(data, dev, metric, options, progress)
    names = list(changes) if asked else _affordable(usual, experiment)
    candidates = [Candidate(changes[name]) for name in names]
    results = experiment.run("Comparing", candidates, lambda trial: _measured(trial, experiment))
    runs = {names[place]: found for place, found in experiment.drop_failed(names, results)}
    estimates = {name: experiment.estimate([s["parts"] for s in run]) for name, run in runs.items()}
    winner = max(estimates, key=lambda name: experiment.metric.sign * estimates[name].mean)
    entries = []
    for name, estimate in estimates.items():
        p = (
            None
            if name == winner
            else experiment.statistics.difference(estimates[winner], estimate).p
        )
        entries.append(_entry(name, runs[name], estimate, p))
    beyond = len(entries) > 1 and all((one.p_value or 0) < SIGNIFICANCE_LEVEL for one in entries)
    return outputs.save_pictures(Comparison(entries, winner, beyond, experiment, experiment.notes))


def _changes(asked: list[str], options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each entry's name, and its parameters. Settings of learners are moved out of `options`."""
    settings = {name: options.pop(name) for name in list(options) if name in LEARNING}
    entries: dict[str, dict[str, Any]] = {}
    for entry in asked:
        learner, colon, encoder = str(entry).partition(":")
        recipe = REGISTRY[name := resolve_name("balanced", learner)]
        if colon and not recipe.uses_encoder:
            raise TamisError(f"{name} has no use for an encoder. Leave out :{encoder}.")
        meaning = {"encoder": encoder.strip() or options.get("encoder")}
        entries[f"{name}{colon}{encoder.strip()}"] = (
            {"learner": name}
            | {key: value for key, value in settings.items() if recipe.takes(key)}
            | (meaning if recipe.uses_encoder else dict.fromkeys(("encoder", "descriptions")))
        )
    for changes in entries.values():
        unused = [key for key in settings if not any(key in one for one in entries.values())]
        own = {key: settings[key] for key in settings if key in changes or key in unused}
        ModelConfig.of(learner=changes["learner"], **own)
    return entries


def _affordable(names: list[str], experiment: Experiment) -> list[str]:
    dataset = experiment.dataset
    entries = sum(counts.rows.columns.size for counts in dataset.corpus.fields.values())
    entries += _ENTRIES_A_ROW * dataset.labelled.rows.frame.height
    outputs = dataset.labelled.rows.targets.output_classes.size
    slow = [name for name, factor in _SLOW.items() if entries * factor(outputs) > _MOST_WORK]
    if slow:
        experiment.notes.append(
            f"Left out what is slow on this much data: {', '.join(slow)}. Give --learners all."
        )
    return [name for name in names if name not in slow]


def _measured(trial: Trial, experiment: Experiment) -> dict[str, Any]:
    file = io.BytesIO()
    if not trial.number:
        writer.write(trial.model, file)
    sides = {
        side: {"score": experiment.metric.compute(predicted)}
        | {f"top_{k}": metrics.top_k_accuracy(predicted, k) for k in (1, 2, 3)}
        for side, predicted in (("test", trial.test), ("train", trial.train))
    }
    others = {
        name: metrics.get_metric(name).compute(trial.test)
        for name in ("accuracy", "macro_f1", "log_loss")
    }
    means = others | {"seconds": trial.seconds}
    return sides | {"means": means, "bytes": file.tell(), "parts": experiment.measure(trial.test)}


def _entry(name: str, run: list[dict[str, Any]], estimate: Estimate, p: float | None) -> Entry:
    test, train, others = (
        {key: [split[side][key] for split in run] for key in run[0][side]}
        for side in ("test", "train", "means")
    )
    means = {key: nan_mean(values) for key, values in (test | others).items()}
    # The first splits also pay for importing a library.
    means["seconds"] = median(others["seconds"])
    return Entry(
        name,
        **means,
        spread=estimate.spread,
        train_score=nan_mean(train["score"]),
        bytes=run[0]["bytes"],
        p_value=p,
        test=test,
        train=train,
    )
