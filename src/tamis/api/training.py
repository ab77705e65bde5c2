"""`tamis.train`: fit a model on a labelled table, and say how good it is."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tamis.api.dataset import Dataset, open_dataset
from tamis.api.evaluating import Evaluation, Scored, evaluate_sheet
from tamis.api.experiment import refuse_splitting, trials_on
from tamis.api.outputs import Pictures, check_model_name
from tamis.api.progress import Progress, quietly
from tamis.api.sheets import expected_by, open_for
from tamis.data.files import AnyPath
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation import scores
from tamis.evaluation.held_out import FEWEST_DISTINCT_ROWS, affordable, predict_held_out
from tamis.evaluation.metrics import Metric, metric_named
from tamis.evaluation.scores import Scores
from tamis.evaluation.splits import Splitting, split_rows
from tamis.features.settings import columns_by_kind
from tamis.model.classifier import Classifier
from tamis.model.descent import Dev
from tamis.model.targets import Targets
from tamis.report.blocks import Block, plain
from tamis.report.scores import describe_saved

_SPLITS = ("folds", "repeats", "holdout", "group", "time")


@dataclass(frozen=True, repr=False)
class Training(Scored):
    title = "Training"
    model: Classifier
    trained_rows: int
    unlabelled_rows: int
    evaluation: Evaluation | None
    """On rows that the model did not see. None if scoring was off or rows were too few."""
    scored_on: str | None
    """One of "held-out rows", "test rows" and "dev rows"."""
    description: str
    output: Path | None
    notes: list[str]

    @property
    def scores(self) -> Scores | None:  # type: ignore[override]
        return self.evaluation.scores if self.evaluation else None

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.description]
        if self.model.decision_.threshold is not None:
            blocks.append(_describe_threshold(self.model))
        blocks += self.evaluation.blocks() if self.evaluation else []
        return blocks + describe_saved(self.output)

    def details(self) -> list[Block]:
        from tamis.report.progress import describe_history

        blocks = self.evaluation.details() if self.evaluation else []
        return blocks + describe_history({self.model.name: self.model.history_}, None)

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        return (self.evaluation.to_dict() if self.evaluation else {"rows": 0}) | {
            "scored_on": self.scored_on,
            "trained_rows": self.trained_rows,
            "unlabelled_rows": self.unlabelled_rows,
            **columns_by_kind(model.fields_),
            "label": model.label_source_.column,
            "classes": model.classes_.tolist(),
            "preset": None if model.learner else model.preset,
            "learner": model.name,
            "threshold": model.decision_.threshold,
            **(plain({"history": model.history_}) if model.history_ else {}),
            "model": self.output and str(self.output),
            "notes": self.notes,
        }


def train(
    data: Any,
    output: AnyPath | None = None,
    *,
    classes: Any = None,
    test: Any = None,
    dev: Any = None,
    score: bool = True,
    bundle: bool = False,
    metric: str | None = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = quietly,
    **options: Any,
) -> Training:
    """Fit a model on every labelled row of a file or data frame, and save it to `output`.

    `options` are those of `tamis train`, such as `text`, `label`, `folds` or any parameter of
    `Classifier`. Here `threshold` is "auto" unless given. With `classes`, no labels are needed.
    """
    pictures, named = Pictures(report, charts), None if metric is None else metric_named(metric)
    check_model_name(output)
    pictures.check([data, test, dev, options.get("unlabelled")], output)
    if classes is not None:
        if dev is not None:
            raise TamisError("With --classes there is nothing to stop early on. Score with --test.")
        trained = _from_names(data, classes, test if score else None, named, options, progress)
        return pictures.save(_saved(trained, output, bundle))
    dataset = open_dataset(data, options, progress, splits=score and test is None)
    model, rows, notes = dataset.model, dataset.sheet.rows, list(dataset.sheet.notes)
    stopping, kind = None, "test"
    if dev is not None and model.recipe().stops_early:
        watched = dataset.open_other(dev)
        stopping = Dev(
            model.documents(watched.rows.frame, dataset.expected.fields), watched.rows.targets
        )
        notes += watched.notes
    elif dev is not None:
        if test is not None:
            raise TamisError(
                f"{model.name} does not stop early, so --dev would do what --test does. "
                "Give one of them."
            )
        test, kind = dev, "dev"
    other = evaluation = None
    if score and test is not None:
        refuse_splitting(dataset.splitting, f"--{kind}", _SPLITS)
        other = dataset.open_other(test)
    elif score:
        evaluation, kind = _held_out(dataset, stopping, named, progress), "held-out"

    progress("Training", None)
    model.fit_counted(
        dataset.corpus,
        rows.targets,
        rows.weights,
        dev=stopping,
        record=True,
        done=partial(progress, "Fine-tuning"),
    )
    model.label_source_ = dataset.expected.labels
    notes += _cautions(model, rows.targets)
    if other is not None:
        evaluation = evaluate_sheet(model, other, f"{kind} row", named)
    if evaluation is not None:
        notes += evaluation.notes
    elif score and (shortfall := rows.targets.sample_shortfall()):
        notes.append(f"Quality is unknown: the project's random sample {shortfall}.")
    elif score:
        notes.append("There are too few distinct rows to hold any out, so accuracy is unknown.")
    counts, scored_on = (
        (rows.frame.height, dataset.unlabelled),
        f"{kind} rows" if evaluation else None,
    )
    trained = Training(model, *counts, evaluation, scored_on, dataset.describe(), None, notes)
    return pictures.save(_saved(trained, output, bundle))


def _saved(trained: Training, output: AnyPath | None, bundle: bool) -> Training:
    if output is None:
        return trained
    trained.model.save(output, bundle=bundle)
    return replace(trained, output=Path(output).expanduser())


def _from_names(
    data: Any,
    classes: Any,
    test: Any,
    metric: Metric | None,
    options: dict[str, Any],
    progress: Progress,
) -> Training:
    from tamis.api.naming import train_on_names

    model, rows, reading, notes = train_on_names(data, classes, options, progress)
    described = f"Read {counted(rows, 'row')} and no labels. Classes: {quoted(model.classes_)}."
    evaluation = None
    if test is None:
        described += " With no labels, accuracy is unknown."
        described += " To measure it, label some rows and run tamis evaluate."
    else:
        other = open_for(
            expected_by(model), test, replace(reading, text=None, category=None, url=None)
        )
        evaluation = evaluate_sheet(model, other, "test row", metric)
        notes += evaluation.notes
    scored_on = "test rows" if evaluation else None
    return Training(model, rows, rows, evaluation, scored_on, described, None, notes)


def _held_out(
    dataset: Dataset, dev: Dev | None, metric: Metric | None, progress: Progress
) -> Evaluation | None:
    """None if rows are too few for the usual folds. A split that was asked for must be possible."""
    progress(task := "Scoring on held-out rows", None)
    rows, how = dataset.sheet.rows, dataset.splitting
    usual, trials = how == Splitting(), trials_on(dataset, dev)
    if usual and np.max(rows.duplicates) + 1 < FEWEST_DISTINCT_ROWS:
        return None
    try:
        validation = split_rows(rows, how, dataset.model.seed, adjust=not usual)
        splits = affordable(trials, validation.splits) if usual else validation.splits
        predicted, mistakes = predict_held_out(trials, splits, partial(progress, task))
    except TamisError:
        # Without its fold, the rest had no terms or one class. A fault in the whole data or in the
        # settings is raised again when the model itself is fitted.
        if usual:
            return None
        raise
    scored_on = f"{len(predicted.chosen):,} held-out rows"
    scored_on += "" if rows.targets.sample is None else " of the random sample"
    scored_on += "" if usual else f" ({validation.description})"
    found = scores.score(predicted), mistakes
    return Evaluation(dataset.model, predicted, *found, scored_on, 0, metric, validation.notes)


def _describe_threshold(model: Classifier) -> str:
    decision = model.decision_
    subject = "A class" if decision.multi_label else quoted([decision.classes[decision.positive]])
    if model.threshold == "auto" and model.positive is None:
        subject += " is rare, so it"
    reason = ""
    if goal := model.threshold_goal():
        aim = "with the best F1" if goal == "f1" else f"for a {goal.replace('=', ' of ')}"
        measured = f"the threshold {aim} on held-out rows"
        reason = f", {measured if model.calibrated_ else 'a guess, since its rows are so few'}"
    return f"{subject} is predicted from a probability of {decision.threshold:.3f}{reason}."


def _cautions(model: Classifier, targets: Targets) -> list[str]:
    notes = []
    if not model.calibrated_:
        notes.append("There are too few distinct rows to calibrate on, so confidences are rough.")
    if (lone := targets.classes[targets.totals() == 1]).size:
        each = "each of " if lone.size > 1 else ""
        notes.append(f"Only one row has {each}{quoted(lone, 5)}. Add rows, or check the spelling.")
    names = {str(name) for name in targets.classes if not targets.multi_label}
    for mark in ";|,":
        joined = [n for n in names if mark in n and names & set(map(str.strip, n.split(mark)))]
        if joined:
            notes.append(
                f"Read {quoted([min(joined)])} as one class. "
                f'If it is several, give --label-separator "{mark}".'
            )
    return notes
