"""`tamis.ablate`: measure what each field and feature option adds to a model's score."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from tamis.datasets.experiment import open_experiment
from tamis.datasets.training_data import Dataset
from tamis.errors import TamisError
from tamis.evaluation.significance import Estimate
from tamis.features.settings import columns_by_kind
from tamis.interface.functions import takes
from tamis.options.aliases import TermValues
from tamis.options.commands.ablate import AblateOptions
from tamis.options.training import DatasetOptions
from tamis.results.ablate import AblateResult, AblationVariant
from tamis.results.outputs import Outputs


class _Change(NamedTuple):
    name: str
    params: dict[str, Any]
    kind: str = "option"


@takes(AblateOptions)
def ablate(options: AblateOptions) -> AblateResult:
    """Score each field alone and left out, and each feature option switched the other way."""
    outputs = Outputs(report=options.report, charts=options.charts)
    outputs.check(options.data, options.dev, options.unlabelled)
    experiment = open_experiment(
        options.data, options.dev, options.metric, options.select(DatasetOptions), options.progress
    )
    dataset = experiment.dataset
    changes = [_Change("the model as given", {}), *_vary_fields(dataset), *_vary_options(dataset)]
    estimates = experiment.estimate_variants("Fitting", [change.params for change in changes])
    baseline = estimates[0]
    if isinstance(baseline, TamisError):
        raise baseline
    names = [change.name for change in changes]
    fitted: list[tuple[int, Estimate]] = experiment.drop_failed(names, estimates)
    variants = []
    for index, estimate in fitted[1:]:
        difference = experiment.statistics.difference(estimate, baseline)
        variant = AblationVariant(
            name=changes[index].name,
            kind=changes[index].kind,
            changes=changes[index].params,
            score=estimate.mean,
            change=difference.mean,
            change_interval=(difference.low, difference.high),
            p_value=difference.p,
        )
        variants.append(variant)
    result = AblateResult(
        learner=dataset.model.name,
        score=baseline.mean,
        results=variants,
        experiment=experiment,
        notes=experiment.notes,
    )
    return outputs.save_report(result)


def _vary_fields(dataset: Dataset) -> Iterator[_Change]:
    """Yield each field alone, and then all but each field."""
    fields = dataset.schema.fields
    if len(fields) < 2:
        return
    columns = [field.column for field in fields]
    names = [
        field.column if columns.count(field.column) == 1 else f"{field.column} as {field.kind}"
        for field in fields
    ]
    for name, field in zip(names, fields, strict=True):
        yield _Change(f"{name} alone", columns_by_kind([field]), "field")
    for name, field in zip(names, fields, strict=True):
        others = [other for other in fields if other != field]
        yield _Change(f"without {name}", columns_by_kind(others), "field")


def _toggle(name: str, is_on: object, option: str, *, on: Any, off: Any) -> _Change:
    if is_on:
        return _Change(f"without {name}", {option: off})
    return _Change(f"with {name}", {option: on})


def _vary_options(dataset: Dataset) -> Iterator[_Change]:
    """Yield the model with each feature option switched the other way."""
    settings = dataset.corpus.settings
    kinds = {field.kind for field in dataset.corpus.fields}
    if "text" in kinds:
        yield _toggle("word pairs", settings.ngrams > 1, "ngrams", on=2, off=1)
        yield _toggle("character n-grams", settings.char_ngrams, "char_ngrams", on=(2, 5), off=0)
        yield _toggle("first and last characters", "edges" in kinds, "edges", on=True, off=False)
        yield _toggle("stemming", settings.stem, "stem", on="english", off=None)
        if settings.stop_words:
            yield _Change("keeping stop words", {"stop_words": None})
        else:
            yield _Change("dropping stop words", {"stop_words": "english"})
    yield _toggle("letter case", settings.keep_case, "keep_case", on=True, off=False)
    yield _toggle("rare terms", settings.min_rows == 1, "min_rows", on=1, off=2)
    for values in get_args(TermValues):
        if values != settings.values:
            yield _Change(f"{values} values", {"values": values})
    # These two need downloads, so they are only ever switched off.
    if dataset.model.options.resolve_pronouns:
        yield _Change("without resolving pronouns", {"resolve_pronouns": False})
    if dataset.model.options.augment:
        yield _Change("without augmenting", {"augment": 0})
    custom: dict[str, Any] = {**settings.patterns, **settings.functions}
    for name in custom:
        others = {other: feature for other, feature in custom.items() if other != name}
        yield _Change(f"without the feature {name}", {"features": others})
