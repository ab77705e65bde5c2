"""`tamis.ablate`: the worth of each field, and of each feature option."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tamis.data.files import AnyPath
from tamis.datasets.experiment import Experiment, open_experiment
from tamis.datasets.training_data import Dataset
from tamis.distributed import taking_ray
from tamis.errors import TamisError
from tamis.evaluation.significance import SIGNIFICANCE_LEVEL, Estimate
from tamis.features.settings import columns_by_kind
from tamis.progress import Progress, no_progress
from tamis.report import charts
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.result import Result

_Change = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Variant:
    name: str
    kind: str
    """Either "field" or "option"."""
    changes: dict[str, Any]
    """The parameters of `Classifier` that make it."""
    score: float
    change: float
    """Its score less that of the model as given."""
    change_interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True, repr=False)
class Ablation(Result):
    title = "The worth of each field and feature"
    score: float
    """That of the model as given."""
    results: list[Variant]
    experiment: Experiment
    notes: list[str]

    def blocks(self) -> list[Block]:
        metric, name = self.experiment.metric, self.experiment.trials.config.name
        sure = [one for one in self.results if one.p_value < SIGNIFICANCE_LEVEL]
        sure.sort(key=lambda one: -abs(one.change))
        sentences = [f"As given, {name} has {metric.title} {self.score:.3f}."]
        for word, side in (("Better", 1), ("Worse", -1)):
            found = [
                f"{v.name} ({v.change:+.3f})" for v in sure if side * metric.sign * v.change > 0
            ]
            sentences += [f"{word} beyond chance: {'; '.join(found)}."] if found else []
        sentences += [] if sure else ["No change makes a difference beyond chance."]
        rows = [(one.name, one.score, one.change, one.p_value) for one in self.results]
        return [
            self.experiment.describe(),
            *sentences,
            ReportTable(("variant", metric.title, "change", "p"), rows),
        ]

    def details(self) -> list[Block]:
        axis = f"change in {self.experiment.metric.title}"
        blocks: list[Block] = [
            "Lines are 95% intervals. Of twenty changes that do nothing, one will look real."
        ]
        for kind, title in (("field", "Fields"), ("option", "Feature options")):
            items = [
                charts.Bar(one.name, one.change, *one.change_interval)
                for one in self.results
                if one.kind == kind
            ]
            blocks += [charts.bar_chart(f"{kind}s", title, items, axis)] if items else []
        return blocks

    def to_dict(self) -> dict[str, Any]:
        found = {"score": self.score, "results": self.results}
        learner = {"learner": self.experiment.trials.config.name}
        return to_json_safe(self.experiment.to_dict() | learner | found | {"notes": self.notes})


@taking_ray
def ablate(
    data: Any,
    *,
    metric: str | None = None,
    dev: Any = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Ablation:
    """Score each field alone and left out, and each feature option switched the other way."""
    outputs = Outputs(report=report, charts=charts)
    outputs.check(data, dev, options.get("unlabelled"))
    experiment = open_experiment(data, dev, metric, options, progress)
    variants = [("option", *change) for change in _options(experiment.dataset)]
    variants = [("field", *change) for change in _fields(experiment.dataset)] + variants
    base, *others = experiment.estimate_variants(
        "Fitting", [{}, *(change for *_, change in variants)]
    )
    if isinstance(base, TamisError):
        raise base
    names = ["the model as given", *(name for _, name, _ in variants)]
    kept: list[tuple[int, Estimate]] = experiment.drop_failed(names, [base, *others])
    results = []
    for place, estimate in kept[1:]:
        kind, name, change = variants[place - 1]
        gap = experiment.statistics.difference(estimate, base)
        results.append(
            Variant(name, kind, change, estimate.mean, gap.mean, (gap.low, gap.high), gap.p)
        )
    return outputs.save_pictures(Ablation(base.mean, results, experiment, experiment.notes))


def _fields(dataset: Dataset) -> Iterator[_Change]:
    fields = dataset.schema.fields
    columns = [field.column for field in fields]
    for alone in (True, False) if len(fields) > 1 else ():
        for one in fields:
            kept = [field for field in fields if (field == one) == alone]
            name = one.column if columns.count(one.column) == 1 else f"{one.column} as {one.kind}"
            yield f"{name} alone" if alone else f"without {name}", columns_by_kind(kept)


def _options(dataset: Dataset) -> Iterator[_Change]:
    settings, kinds = dataset.corpus.settings, {field.kind for field in dataset.corpus.fields}

    def switched(name: str, on: object, key: str, values: tuple[Any, Any]) -> _Change:
        return f"{'without' if on else 'with'} {name}", {key: values[bool(on)]}

    if "text" in kinds:
        yield switched("word pairs", settings.ngrams > 1, "ngrams", (2, 1))
        yield switched("character n-grams", settings.char_ngrams, "char_ngrams", ((2, 5), 0))
        yield switched("first and last characters", "edges" in kinds, "edges", (True, False))
        yield switched("stemming", settings.stem, "stem", ("english", None))
        stops = "keeping" if settings.stop_words else "dropping"
        yield f"{stops} stop words", {"stop_words": None if settings.stop_words else "english"}
    yield switched("letter case", settings.keep_case, "keep_case", (True, False))
    yield switched("rare terms", settings.min_rows == 1, "min_rows", (1, 2))
    for values in ("tfidf", "count", "binary"):
        if values != settings.values:
            yield f"{values} values", {"values": values}
    # These need downloads, so they are tried only when they were asked for.
    if dataset.model.options.resolve_pronouns:
        yield "without resolving pronouns", {"resolve_pronouns": False}
    if dataset.model.options.augment:
        yield "without augmenting", {"augment": 0}
    own: dict[str, Any] = {**settings.patterns, **settings.functions}
    for name in own:
        yield f"without the feature {name}", {"features": {k: own[k] for k in own if k != name}}
