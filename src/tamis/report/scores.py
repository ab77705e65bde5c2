"""Scores in words, with the answer to "how good is it?" first."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tamis.errors import counted, quoted
from tamis.evaluation.intervals import Interval
from tamis.evaluation.scores import ClassScores, Scores, UnknownClass
from tamis.report.blocks import Block, ReportTable

_MOST_CLASSES_SHOWN, WEAKEST_SHOWN, _CONFUSIONS_SHOWN = 25, 10, 3


def describe_scores(scores: Scores, rows: str) -> list[Block]:
    """`rows` says what was scored, such as "1,000 held-out rows"."""
    blocks: list[Block] = []
    if (one := scores.positive) is not None:
        blocks.append(
            f"{quoted([one.label])}: precision {_ranged(one.precision, one.precision_interval)}, "
            f"recall {_ranged(one.recall, one.recall_interval)}, F1 {one.f1:.3f}."
        )
    accuracy = _ranged(scores.accuracy, scores.accuracy_interval)
    if scores.micro_f1 is None:
        blocks.append(
            f"Accuracy {accuracy} on {rows}; always guessing one class gives {scores.baseline:.3f}."
        )
    else:
        blocks += [
            f"Micro F1 {_ranged(scores.micro_f1, scores.micro_f1_interval)} on {rows}.",
            f"All labels right in {accuracy} of them; "
            f"always guessing one set gives {scores.baseline:.3f}.",
        ]
    blocks += _known_and_unknown(scores)
    auc = "" if scores.auc is None else f"AUC {_ranged(scores.auc, scores.auc_interval)}. "
    over = "" if scores.unknown is None else " over the known classes"
    blocks.append(
        f"{auc}Macro F1 {_ranged(scores.macro_f1, scores.macro_f1_interval)}{over}. "
        f"Log loss {scores.log_loss:.3f}. Calibration error {scores.ece:.3f}."
    )
    if scores.top_2 is not None:
        third = "" if scores.top_3 is None else f", and among the top three in {scores.top_3:.3f}"
        blocks.append(
            f"The label is among the top two answers in {scores.top_2:.3f} of rows{third}."
        )
    if scores.caught is not None:
        shares = ", ".join(f"{read} catches {share:.0%}" for read, share in scores.caught.items())
        blocks.append(
            f"Average precision {scores.average_precision:.3f}. Reading the likeliest {shares}."
        )
    if scores.confusions and len(scores.per_class) > 2:
        pairs = [
            f"{pair.labels[0]} and {pair.labels[1]} ({counted(pair.rows, 'row')})"
            for pair in scores.confusions[:_CONFUSIONS_SHOWN]
        ]
        blocks.append(f"Most confused: {'; '.join(pairs)}.")
    classes = scores.per_class
    if len(classes) > _MOST_CLASSES_SHOWN:
        blocks.append(f"The {WEAKEST_SHOWN} weakest of {len(classes):,} classes (--json has all):")
        classes = sorted(classes, key=lambda one: (one.f1, -one.rows))[:WEAKEST_SHOWN]
    blocks.append(class_grid(classes))
    if scores.unknown is not None:
        unknown = scores.unknown.classes
        if len(unknown) > WEAKEST_SHOWN:
            blocks.append(f"The {WEAKEST_SHOWN} largest unknown classes (--json has all):")
        blocks.append(unknown_grid(unknown[:WEAKEST_SHOWN]))
    return blocks


def _known_and_unknown(scores: Scores) -> list[Block]:
    if (unknown := scores.unknown) is None:
        return []
    blocks: list[Block] = [
        f"Unknown classes: {counted(unknown.rows, 'row')} with "
        f"{counted(len(unknown.classes), 'label')} that the model was not trained on. "
        "Those rows count as wrong above."
    ]
    if (known := scores.known) is not None:
        accuracy = _ranged(known.accuracy, known.accuracy_interval)
        found = f"accuracy {accuracy} and macro F1 {known.macro_f1:.3f}"
        if known.micro_f1 is not None:
            found = f"micro F1 {known.micro_f1:.3f}, and all labels right in {accuracy}"
        blocks.append(f"Known classes alone: {found} on {counted(known.rows, 'row')}.")
    return blocks


def unknown_grid(classes: Sequence[UnknownClass]) -> ReportTable:
    cells = [
        (str(one.label), one.rows, "" if one.taken_for is None else str(one.taken_for))
        for one in classes
    ]
    return ReportTable(("unknown class", "rows", "most often taken for"), cells)


def class_grid(classes: Sequence[ClassScores]) -> ReportTable:
    cells = [(str(one.label), one.precision, one.recall, one.f1, one.rows) for one in classes]
    return ReportTable(("class", "precision", "recall", "F1", "rows"), cells)


def describe_saved(model: Path | None) -> list[Block]:
    if model is None:
        return []
    size = model.stat().st_size
    shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"
    command = f"tamis predict {shlex.quote(str(model))} new.csv -o sorted.csv"
    return [f"Saved {model} ({shown}). Next: {command}"]


def scores_as_dict(scores: Scores) -> dict[str, Any]:
    return {key: value for key, value in asdict(scores).items() if value is not None}


def _ranged(value: float, interval: Interval | None) -> str:
    return f"{value:.3f}" + (f" ({interval[0]:.3f} to {interval[1]:.3f})" if interval else "")
