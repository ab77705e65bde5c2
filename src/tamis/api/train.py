"""`tamis.train`: fit a model on a labelled table, and say how good it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.api.evaluate import Evaluation, evaluate_sheet
from tamis.api.trained import Training, Unshrunk
from tamis.data.columns.profiles import sample_evenly
from tamis.data.files import AnyPath
from tamis.datasets.eval_data import get_schema, open_eval_data
from tamis.datasets.experiment import make_trials, refuse_split_options
from tamis.datasets.out_of_core import StreamedFit, fits_in_memory, train_streamed
from tamis.datasets.training_data import Dataset, open_dataset
from tamis.distributed import taking_ray
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.error_analysis import find_confident_mistakes
from tamis.evaluation.held_out import MIN_ROWS_TO_SCORE, affordable_splits, predict_held_out
from tamis.evaluation.metrics import EvalPredictions, Metric, accuracy, get_metric
from tamis.evaluation.splits import Splitting, split_rows
from tamis.model.compression import compress, file_size, require_compressible
from tamis.model.config import ModelConfig
from tamis.model.decision import agreement_rate
from tamis.model.featurize import read_documents
from tamis.model.fitted import FittedModel
from tamis.model.targets import Targets
from tamis.model.training.fit import fit_model
from tamis.model.training.job import DevSet
from tamis.options.unused import among, refuse
from tamis.options.values import parsed, size
from tamis.progress import Progress, no_progress
from tamis.report.outputs import Outputs

_LEAST_MEMORY = 300_000_000


@dataclass(frozen=True)
class _Asked:
    """How the model is to be scored, and the most bytes that it may have."""

    test: Any
    score: bool
    metric: Metric | None
    size: int | None


@taking_ray
def train(
    data: Any,
    output: AnyPath | None = None,
    *,
    classes: Any = None,
    test: Any = None,
    dev: Any = None,
    score: bool = True,
    bundle: bool = False,
    memory: int | str | None = None,
    max_size: int | str | None = None,
    metric: str | None = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Training:
    """Fit a model on every labelled row of a file or data frame, and save it to `output`.

    `options` are those of `tamis train`, such as `text`, `label`, `folds` or any parameter of
    `Classifier`. Here `threshold` is "auto" unless given. With `classes`, no labels are needed.
    """
    outputs = Outputs(model=output, report=report, charts=charts)
    outputs.check(data, test, dev, options.get("unlabelled"))
    asked = _Asked(
        test=test,
        score=score,
        metric=None if metric is None else get_metric(metric),
        size=parsed("max_size", max_size, size(1_000)),
    )
    memory = parsed("memory", memory, size(_LEAST_MEMORY))
    preset = options.get("preset", "semantic" if classes else "balanced")
    planned = ModelConfig.of(preset=preset, learner=options.get("learner"))
    if asked.size is not None:
        require_compressible(planned.preset)
    if output is None or not planned.preset.uses_encoder:
        refuse({"bundle": bundle}, "unless a model with an encoder is saved")
    _refuse_idle_scoring(asked, dev, planned.preset.stops_early, charts, options)
    if classes is not None and test is None:
        refuse(
            {"metric": metric} | among(options, "label_separator", "label_depth"),
            "with --classes and no --test",
        )
    if memory is not None and not fits_in_memory(data, int(memory), options):
        if classes is not None or dev is not None:
            raise TamisError("The data does not fit in --memory, which --classes and --dev need.")
        folder = None if output is None else Path(output).expanduser().absolute().parent
        trained = _from_stream(train_streamed(data, int(memory), folder, options, progress), asked)
    elif classes is not None:
        if dev is not None:
            raise TamisError("With --classes there is nothing to stop early on. Score with --test.")
        trained = _from_names(data, classes, asked, options, progress)
    else:
        splits = score and test is None
        dataset = open_dataset(data, options, progress, splits=splits, others=[test, dev])
        if not dataset.corpus.n_unlabelled and dataset.corpus.unlabelled_vectors is None:
            where = "with so few texts (balanced needs as many as are labelled, and 30 labels)"
            refuse(among(options, "unlabelled"), where)
        trained = _from_dataset(dataset, dev, asked, progress)
    saved = outputs.save_model(trained.fitted, bundle=bundle)
    return outputs.save_pictures(replace(trained, output=saved))


def _refuse_idle_scoring(
    asked: _Asked, dev: Any, stops_early: bool, charts: AnyPath | None, options: dict[str, Any]
) -> None:
    """A model that stops early uses `dev` in training, and has a chart of its progress."""
    if not asked.score:
        where = "with --no-score"
        refuse({"test": asked.test, "metric": asked.metric}, where)
        refuse({} if stops_early else {"dev": dev, "charts": charts}, where)
        refuse_split_options(options, where)
    elif asked.test is not None:
        refuse_split_options(options, "with --test")
    elif dev is not None and not stops_early:
        refuse_split_options(options, "with --dev")
    if dev is not None and stops_early:
        share = parsed("early_stopping", options.get("early_stopping"))
        refuse({"early_stopping": share or None}, "with --dev, on which training stops")


def _from_dataset(dataset: Dataset, dev: Any, asked: _Asked, progress: Progress) -> Training:
    config, rows, notes = dataset.model, dataset.labelled.rows, list(dataset.labelled.notes)
    stopping, test, kind = None, asked.test, "test"
    if dev is not None and config.preset.stops_early:
        watched = dataset.open_eval_data(dev)
        documents = read_documents(config, watched.rows.frame, dataset.schema.fields)
        stopping = DevSet(documents, watched.rows.targets)
        notes += watched.notes
    elif dev is not None:
        if test is not None:
            raise TamisError(
                f"{config.name} does not stop early, so --dev would do what --test does. "
                "Give one of them."
            )
        test, kind = dev, "dev"
    other = evaluation = whole = cost = held_out = None
    if asked.score and test is not None:
        other = dataset.open_eval_data(test)
    elif asked.score:
        (held_out, whole), kind = _held_out(dataset, stopping, asked, progress), "held-out"

    progress("Training", None)
    done = partial(progress, "Fine-tuning")
    model = fit_model(
        config,
        dataset.corpus,
        rows.targets,
        rows.weights,
        dev=stopping,
        record_history=True,
        frame=rows.frame,
        done=done,
    ).model
    model = replace(model, label_source=dataset.schema.labels)
    if held_out is not None:
        evaluation = held_out(model)
    notes += _cautions(model, rows.targets)
    if asked.size is not None:
        progress("Shrinking", None)
        whole = whole if other is None else other.rows.predict_with(model)
        # Pruning drops the terms that keep the model from echoing its guesses on unlabelled rows,
        # so those are the rows to stretch it on.
        pile = dataset.corpus.unlabelled_documents if dataset.corpus.n_unlabelled else None
        model, cost = _shrunk(model, asked.size, pl.DataFrame(pile) if pile else rows.frame)

    if other is not None:
        evaluation = evaluate_sheet(model, other, f"{kind} row", asked.metric)
    if cost is not None and evaluation is not None and whole is not None:
        evaluation, cost = replace(evaluation, model=model), replace(cost, accuracy=accuracy(whole))
    if evaluation is not None:
        notes += evaluation.notes
    elif asked.score and (shortfall := rows.targets.sample_shortfall()):
        notes.append(f"Quality is unknown: the project's random sample {shortfall}.")
    elif asked.score:
        notes.append("There are too few distinct rows to hold any out, so accuracy is unknown.")
    return Training(
        fitted=model,
        trained_rows=rows.frame.height,
        unlabelled_rows=dataset.unlabelled_count,
        evaluation=evaluation,
        scored_on=f"{kind} rows" if evaluation else None,
        description=dataset.describe(),
        notes=notes,
        unshrunk=cost,
    )


def _shrunk(model: FittedModel, most: int, frame: pl.DataFrame) -> tuple[FittedModel, Unshrunk]:
    sample = sample_evenly(frame)
    small = compress(model, most, sample=model.documents(sample))
    ours, theirs = (one.decision.choose(one.logits(sample)) for one in (small, model))
    return small, Unshrunk(file_size(model), agreement_rate(ours, theirs))


def _from_stream(streamed: StreamedFit, asked: _Asked) -> Training:
    model, rows, notes = streamed.model, streamed.held_out, streamed.notes
    evaluation = cost = scored_on = None
    if asked.size is not None:
        model, cost = _shrunk(model, asked.size, rows.frame)
    if asked.score and asked.test is not None:
        other = open_eval_data(get_schema(model), asked.test, streamed.reading.layout())
        evaluation, scored_on = evaluate_sheet(model, other, "test row", asked.metric), "test rows"
        notes += evaluation.notes
        cost = cost and replace(cost, accuracy=accuracy(other.rows.predict_with(streamed.model)))
    elif asked.score and asked.size is not None:
        notes.append("The smaller model's accuracy is unknown. To measure it, give --test FILE.")
    elif asked.score and rows.frame.height:
        mistakes, scored_on = (
            find_confident_mistakes(model, rows, streamed.predicted),
            "held-out rows",
        )
        described = f"{rows.frame.height:,} {scored_on}"
        evaluation = Evaluation(model, streamed.predicted, mistakes, described, asked.metric, [])
    return Training(
        fitted=model,
        trained_rows=streamed.rows,
        unlabelled_rows=streamed.unlabelled_count,
        evaluation=evaluation,
        scored_on=scored_on,
        description=streamed.description,
        notes=notes,
        unshrunk=cost,
    )


def _from_names(
    data: Any, classes: Any, asked: _Asked, options: dict[str, Any], progress: Progress
) -> Training:
    from tamis.datasets.zero_shot import train_zero_shot

    model, rows, reading, notes = train_zero_shot(data, classes, options, progress)
    described = f"Read {counted(rows, 'row')} and no labels. Classes: {quoted(model.classes)}."
    if not asked.score or asked.test is None:
        described += " With no labels, accuracy is unknown."
        described += " To measure it, label some rows and run tamis evaluate."
        return Training(model, rows, rows, None, None, described, notes)
    other = open_eval_data(
        get_schema(model), asked.test, replace(reading.layout(), label=reading.label)
    )
    found = evaluate_sheet(model, other, "test row", asked.metric)
    return Training(model, rows, rows, found, "test rows", described, notes + found.notes)


def _held_out(
    dataset: Dataset, dev: DevSet | None, asked: _Asked, progress: Progress
) -> tuple[Callable[[FittedModel], Evaluation] | None, EvalPredictions | None]:
    """None if rows are too few for the usual folds. A split that was asked for must be possible.

    Models of the size asked for are scored. The second result is what the whole ones predicted.
    """
    progress(task := "Scoring on held-out rows", None)
    rows, how = dataset.labelled.rows, dataset.splitting
    usual, trials = how == Splitting(), make_trials(dataset, dev)
    if usual and np.max(rows.duplicates) + 1 < MIN_ROWS_TO_SCORE:
        return None, None
    try:
        validation = split_rows(rows, how, dataset.model.seed, adjust=not usual)
        splits = affordable_splits(trials, validation.splits) if usual else validation.splits
        done = partial(progress, task)
        predicted, mistakes, whole = predict_held_out(trials, splits, done, asked.size)
    except TamisError:
        # Without its fold, the rest had no terms or one class. A fault in the whole data or in the
        # settings is raised again when the model itself is fitted.
        if usual:
            return None, None
        raise
    scored_on = f"{len(predicted.predicted_codes):,} held-out rows"
    scored_on += "" if rows.targets.sample is None else " of the random sample"
    scored_on += "" if usual else f" ({validation.description})"
    return lambda model: Evaluation(
        model, predicted, mistakes, scored_on, asked.metric, validation.notes
    ), whole


def _cautions(model: FittedModel, targets: Targets) -> list[str]:
    notes = []
    if not model.calibrated:
        short = targets.sample_shortfall()
        cause = "The random sample is too small" if short else "There are too few distinct rows"
        notes.append(f"{cause} to calibrate on, so confidences are rough.")
    if (lone := targets.classes[targets.totals() == 1]).size:
        each = "each of " if lone.size > 1 else ""
        notes.append(f"Only one row has {each}{quoted(lone, 5)}. Add rows, or check the spelling.")
    return notes
