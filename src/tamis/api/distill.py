"""`tamis.distill`: a fast student of a slow model, trained on an unlabelled pile."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_fields, is_blank_row
from tamis.data.files import AnyPath
from tamis.data.folds import group_duplicates
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.datasets.column_roles import LABEL_OPTIONS, Reading, take_options
from tamis.datasets.field_columns import match_field_columns
from tamis.encoders.cache import bypass_cache
from tamis.errors import TamisError, counted
from tamis.evaluation.intervals import Interval, effective_sample_size, wilson_interval
from tamis.features.settings import columns_by_kind
from tamis.model.classifier import Classifier, fitted_model, open_model, to_classifier
from tamis.model.config import ModelConfig
from tamis.model.decision import agreement_rate
from tamis.model.featurize import featurize
from tamis.model.fitted import FittedModel
from tamis.model.training.soft_labels import calibrate_on_training_rows, fit_soft_labels
from tamis.options.unused import among, refuse
from tamis.progress import Progress, no_progress
from tamis.report.blocks import Block, to_json_safe
from tamis.report.calibration import describe_calibration
from tamis.report.outputs import Outputs
from tamis.report.result import Result
from tamis.report.scores import describe_saved

_FEWEST_ROWS, _MOST_CHECKED, _ROWS_AT_ONCE = 50, 2_000, 5_000
# Speeds are measured on about this much text: the slow model's on less.
_TEACHER_CHARACTERS, _STUDENT_CHARACTERS = 50_000, 1_000_000


@dataclass(frozen=True, repr=False)
class Distillation(Result):
    model: Classifier
    rows: int
    checked_rows: int
    agreement: float
    """The share of held-out rows on which a student of the others answers as the teacher does."""
    agreement_interval: Interval
    speed_up: float
    """How many times more rows the student predicts in a second, with no vector cached."""
    output: Path | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        low, high = self.agreement_interval
        return [
            f"Trained {fitted_model(self.model).name} on "
            f"{counted(self.rows, 'model-labelled row')}.",
            f"It agrees with its teacher on {self.agreement:.3f} ({low:.3f} to {high:.3f}) of "
            f"{self.checked_rows:,} held-out rows, and is {self.speed_up:,.1f} times as fast.",
            "Agreement is not accuracy. For that, run tamis evaluate on labelled rows.",
            *describe_saved(self.output),
        ]

    def to_dict(self) -> dict[str, Any]:
        return to_json_safe(
            {name: value for name, value in vars(self).items() if name != "output"}
            | {"model": self.output and str(self.output)}
        )


def distill(
    model: AnyPath | Classifier,
    data: Any,
    output: AnyPath | None = None,
    *,
    preset: str = "balanced",
    seed: int = 0,
    encoder: AnyPath | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Distillation:
    """Have `model` label `data`, and train a `fast` or `balanced` student on its probabilities.

    `options` say how to read `data`, as in `tamis.predict`. The student keeps the teacher's fields,
    classes, class weights and threshold.
    """
    outputs = Outputs(model=output)
    outputs.check(model, data)
    if preset not in ("fast", "balanced"):
        raise TamisError(f'The student cannot be "{preset}". Choose fast or balanced.')
    refuse(among(options, *LABEL_OPTIONS, "class_weight", "positive", "threshold"), "on distill")
    reading = take_options(Reading, options)
    teacher = open_model(model, encoder).with_overrides(threads=threads)
    fields, label, decision = teacher.fields, teacher.label_source.column, teacher.decision
    roles = columns_by_kind(fields)
    config = ModelConfig.of(preset=preset, seed=seed, threads=threads, **roles, **options)
    progress("Reading", None)
    whole, source = reading.whole(data, [*(field.column for field in fields), label])
    whole = drop_non_data_rows(whole, source.subheaders)
    columns = match_field_columns(fields, label, whole, source, reading, model=teacher.scorer)
    frame = as_fields(whole, columns)
    frame = frame.filter(~is_blank_row(frame))
    corpus = featurize(config, frame)
    groups, firsts = group_duplicates(corpus.fingerprints)
    if firsts.size < _FEWEST_ROWS:
        raise TamisError(
            f"{source.name} has only {counted(firsts.size, 'distinct text')}. "
            f"Give at least {_FEWEST_ROWS}, and thousands for a good student."
        )
    parts = []
    for start in range(0, frame.height, _ROWS_AT_ONCE):
        progress("Labelling", start / frame.height)
        parts.append(teacher.logits(frame.slice(start, _ROWS_AT_ONCE)))
    logits = np.concatenate(parts)
    shares = decision.probabilities(logits)

    def learn(rows: Any) -> FittedModel:
        return fit_soft_labels(config, corpus.take(rows), shares[rows], decision)

    progress("Training", None)
    order = np.random.default_rng(seed).permutation(firsts.size)
    aside = np.isin(groups, order[: min(firsts.size // 5, _MOST_CHECKED)])
    student = learn((~aside).nonzero()[0])
    answers = student.decision.choose(student.logits(frame.filter(aside)))
    agreement = agreement_rate(answers, decision.choose(logits[aside]))
    student = learn(np.arange(frame.height))
    student = calibrate_on_training_rows(student, student.documents(frame), shares)
    student = replace(student, label_source=teacher.label_source, calibrated=teacher.calibrated)
    # The teacher's training rows have shaped the student too.
    student = replace(student, fingerprints=np.union1d(student.fingerprints, teacher.fingerprints))
    saved = outputs.save_model(student)
    shuffled = frame[firsts[order]]
    return Distillation(
        model=to_classifier(student),
        rows=frame.height,
        checked_rows=len(answers),
        agreement=agreement,
        agreement_interval=wilson_interval(agreement, effective_sample_size(groups[aside])),
        speed_up=_rate(student, shuffled, _STUDENT_CHARACTERS)
        / _rate(teacher, shuffled, _TEACHER_CHARACTERS),
        output=saved,
        notes=source.notes + describe_calibration(student.calibrated),
    )


def _rate(model: FittedModel, frame: pl.DataFrame, characters: int) -> float:
    """Characters a second, once the model is warm."""
    reached = np.cumsum(sum(column.str.len_chars().to_numpy() + 1 for column in frame))
    rows = min(int(reached.searchsorted(characters)) + 1, frame.height)
    with bypass_cache():
        model.logits(frame.head(1))
        start = time.perf_counter()
        model.logits(frame.head(rows))
        return float(reached[rows - 1] / (time.perf_counter() - start))
