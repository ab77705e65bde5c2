"""`tamis.train`: fit a model on a labelled table, and say how good it is."""

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tamis.api.evaluating import Scored, evaluate_table
from tamis.api.inputs import Progress, Reading, labelled_rows, quietly, require_rows
from tamis.data.cells import as_text
from tamis.data.files import AnyPath, check_output
from tamis.data.names import find_column
from tamis.data.roles import choose_label, choose_text
from tamis.data.source import Source
from tamis.data.writing import SUFFIXES
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation.held_out import score_held_out
from tamis.evaluation.scores import Scores
from tamis.model.classifier import Classifier, LabelSource
from tamis.model.inputs import Columns
from tamis.model.targets import Targets, encode, row_weights
from tamis.native.arrays import Array
from tamis.report.blocks import Block
from tamis.report.scores import describe_scores, scores_as_dict


@dataclass(frozen=True, repr=False)
class Training(Scored):
    model: Classifier
    trained_rows: int
    unlabelled_rows: int
    scores: Scores | None
    """From rows that the model did not see. None if scoring was off or rows were too few."""
    scored_on: str | None
    """Either "held-out rows" or "test rows"."""
    output: Path | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        model, decision = self.model, self.model.decision_
        roles = [f"{title}: {quoted(names)}. " for title, names in self._roles().items() if names]
        several = ", several to a row" if decision.multi_label else ""
        blocks: list[Block] = [
            f"Read {counted(self.trained_rows, 'labelled row')}. {''.join(roles)}"
            f"Label: {quoted([model.label_source_.column])} "
            f"({counted(decision.classes.size, 'class')}{several})."
        ]
        if decision.threshold is not None:
            blocks.append(_describe_threshold(model))
        if self.scores is not None:
            rows = f"{self.scores.rows:,} {self.scored_on}"
            blocks += describe_scores(self.scores, rows)
        if self.output is not None:
            size = self.output.stat().st_size
            shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"
            command = f"tamis predict {shlex.quote(str(self.output))} new.csv -o sorted.csv"
            blocks.append(f"Saved {self.output} ({shown}). Next: {command}")
        return blocks

    def to_dict(self) -> dict[str, Any]:
        return (scores_as_dict(self.scores) if self.scores else {"rows": 0}) | {
            "scored_on": self.scored_on,
            "trained_rows": self.trained_rows,
            "unlabelled_rows": self.unlabelled_rows,
            **{title.lower(): names for title, names in self._roles().items()},
            "label": self.model.label_source_.column,
            "classes": self.model.classes_.tolist(),
            "preset": self.model.preset,
            "threshold": self.model.decision_.threshold,
            "model": self.output and str(self.output),
            "notes": self.notes,
        }

    def _roles(self) -> dict[str, list[str]]:
        return {
            title: [field.column for field in self.model.fields_ if field.kind == title.lower()]
            for title in ("Text", "Category", "URL")
        }


def train(
    data: Any,
    output: AnyPath | None = None,
    *,
    text: Columns = None,
    category: Columns = None,
    url: Columns = None,
    label: str | None = None,
    label_separator: str | None = None,
    weight: str | None = None,
    test: Any = None,
    score: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    progress: Progress = quietly,
    **settings: Any,
) -> Training:
    """Fit a model on every labelled row of a file or data frame, and save it to `output`.

    Options are those of `tamis train`. `settings` are any parameters of `Classifier`; here
    `threshold` is "auto" unless given.
    """
    if output is not None:
        _check_model_name(output)
        check_output(output, [data, test])
    if isinstance(test, str | os.PathLike) and test != "-" and not Path(test).expanduser().exists():
        raise TamisError(f"There is no test file {test}. Check the name and the folder.")
    model = Classifier(threshold="auto").set_params(**settings)
    reading = Reading(
        text, category, url, label, label_separator, sheet, encoding, separator, header_row
    )

    progress("Reading", None)
    table = reading.open(data)
    frame, source = table.whole(), table.source
    require_rows(frame, source)
    weight = weight and find_column(frame.columns, weight, source.name)
    roles = _settle_roles(frame, source, reading, weight)
    (label,) = roles.pop("label")
    fields = list(dict.fromkeys(name for names in roles.values() for name in names))
    frame, labels, unlabelled = labelled_rows(frame, source, fields, label, label_separator)
    targets = encode(labels, tables=False)
    weights = row_weights(
        _weights(frame[weight], source) if weight else None, frame.height, frame.height
    )
    frame = frame[:, fields]

    progress("Counting terms", None)
    corpus = model.set_params(**roles).count(frame)
    scores = scored_on = None
    if score and test is None:
        progress("Scoring on held-out rows", None)
        scores = score_held_out(model, frame, corpus, targets, weights)
        scored_on = "held-out rows" if scores else None
    progress("Training", None)
    model.fit_counted(corpus, targets, weights)
    model.label_source_ = LabelSource(label, label_separator)
    notes = [*source.notes, *_cautions(model, targets)]
    if score and test is not None:
        # The model now knows its columns, and finds them under the usual rules.
        reading = replace(reading, text=None, category=None, url=None, label=None)
        result = evaluate_table(model, test, reading)
        scores, scored_on = result.scores, "test rows"
        notes += result.notes
    elif score and scores is None:
        notes.append("There are too few distinct rows to hold any out, so accuracy is unknown.")
    if output is not None:
        model.save(output)
    saved = None if output is None else Path(output).expanduser()
    return Training(model, frame.height, unlabelled, scores, scored_on, saved, notes)


def _describe_threshold(model: Classifier) -> str:
    decision = model.decision_
    subject = "A class" if decision.multi_label else quoted([decision.classes[decision.positive]])
    if model.threshold == "auto" and model.positive is None:
        subject += " is rare, so it"
    reason = ""
    if isinstance(model.threshold, str):
        measured = "the threshold with the best F1 on held-out rows"
        reason = f", {measured if model.calibrated_ else 'a guess, since its rows are so few'}"
    return f"{subject} is predicted from a probability of {decision.threshold:.3f}{reason}."


def _check_model_name(output: AnyPath) -> None:
    if str(output).lower().removesuffix(".gz").endswith(SUFFIXES) or str(output) == "-":
        raise TamisError(f"{output} is no name for a model. Name it like model.tamis.")


def _settle_roles(
    frame: pl.DataFrame, source: Source, reading: Reading, weight: str | None
) -> dict[str, list[str]]:
    roles = reading.named(frame, source)
    if source.bare:
        raise TamisError(
            f"{source.name} has one text a line and no labels. Give a table with a label column, "
            "or start each line with __label__name."
        )

    def taken() -> list[str]:
        return [name for names in (*roles.values(), [weight or ""]) for name in names]

    if not roles["text"]:
        optional = bool(roles["category"] or roles["url"])
        roles["text"] = choose_text(frame, source.name, taken(), optional=optional)
    if not roles["label"]:
        roles["label"] = [choose_label(frame, source.name, taken())]
    return roles


def _weights(column: pl.Series, source: Source) -> Array:
    cells = as_text(column).str.strip_chars()
    # A comma before exactly three digits could also part thousands, so that one is refused.
    decimal = cells.str.replace(r"^(\d*),(\d{1,2}|\d{4,})$", "$1.$2").str.replace(r"^0,", "0.")
    numbers = decimal.cast(pl.Float64, strict=False)
    for row in (numbers.is_null() | ~numbers.is_finite() | (numbers < 0)).arg_true()[:1]:
        raise TamisError(
            f"The weight {quoted([cells[row] or ''])} in {quoted([column.name])} of "
            f"{source.name} cannot be used. Give each labelled row a number from 0 up, like 1.5."
        )
    return numbers.to_numpy()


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
