"""`tamis.audit`: rank labels by how likely they are to be wrong. It changes none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import as_text
from tamis.data.files import AnyPath
from tamis.data.origin import Origin
from tamis.datasets.eval_data import LabelledTable
from tamis.datasets.experiment import default_metric, refuse_split_options
from tamis.datasets.training_data import Dataset, open_dataset
from tamis.distributed import taking_ray
from tamis.errors import TamisError, counted, shortened
from tamis.evaluation.held_out import MIN_ROWS_TO_SCORE
from tamis.evaluation.label_issues import LabelIssues, find_label_issues, label_trust_weights
from tamis.evaluation.metrics import EvalPredictions, Metric, get_metric, make_eval_predictions
from tamis.evaluation.splits import Splitting
from tamis.features.counts import Corpus
from tamis.model.targets import LabelSource
from tamis.model.training.fit import fit_model
from tamis.model.training.folds import MAX_FOLDS
from tamis.native.arrays import Array
from tamis.prediction.prediction_columns import add_columns, decode_labels
from tamis.progress import Progress, no_progress
from tamis.report import charts
from tamis.report.blocks import Block, Heading, ReportTable, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.tabular import TabularResult

_IN_PROSE = LabelSource(separator=", ")
_ROWS_SHOWN, _ROWS_REPORTED, _CHANGES_DRAWN = 10, 100, 15


@dataclass(frozen=True)
class Suspect:
    row: int
    text: str
    label: str
    suggested: str
    score: float


@dataclass(frozen=True, repr=False)
class Audit(TabularResult):
    title = "Audit of labels"
    table: pl.DataFrame
    """Every row of the input with the added columns, the likeliest wrong first."""
    rows: int
    """The labelled rows."""
    flagged: int
    conflicts: list[list[int]]
    """The rows of each text that has more than one label."""
    suspects: list[Suspect]
    """The first of the flagged rows."""
    changes: dict[str, int]
    """How often each change of label is suggested, the commonest first."""
    metric: Metric
    score: float
    """How well the model agrees with the labels as they are."""
    description: str
    output: str | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [
            self.description,
            f"Flagged {self.flagged:,} of {counted(self.rows, 'label')} "
            f"({self.flagged / self.rows:.1%}) as likely to be wrong. None was changed.",
            f"The model that judged them has {self.metric.title} {self.score:.3f} on these labels. "
            "The worse that is, the more of the flags are its own mistakes.",
        ]
        if self.conflicts:
            involved = sum(map(len, self.conflicts))
            blocks.append(
                f"Duplicates with conflicting labels: {counted(len(self.conflicts), 'text')} "
                f"in {involved:,} rows."
            )
        if self.suspects:
            blocks.append(self._grid(self.suspects[:_ROWS_SHOWN], 50))
        if self.output:
            blocks.append(f"Saved {self.output}, the likeliest wrong first.")
        return blocks

    def details(self) -> list[Block]:
        items = [charts.Bar(*pair) for pair in list(self.changes.items())[:_CHANGES_DRAWN]]
        if not items:
            return []
        chart = charts.bar_chart(
            "changes", "The commonest suggested changes", items, "flagged rows"
        )
        return [chart, Heading("The flagged rows, likeliest first"), self._grid(self.suspects, 300)]

    def to_dict(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("rows", "flagged", "conflicts", "score")}
        found |= {"metric": self.metric.name, "suspects": self.suspects}
        return to_json_safe(found | {"output": self.output, "notes": self.notes})

    def _grid(self, suspects: list[Suspect], width: int) -> ReportTable:
        rows = [(s.row, s.label, s.suggested, s.score, shortened(s.text, width)) for s in suspects]
        return ReportTable(("row", "label", "suggested", "score", "text"), rows)


@taking_ray
def audit(
    data: Any,
    output: AnyPath | None = None,
    *,
    metric: str | None = None,
    dev: Any = None,
    raw: bool = False,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Audit:
    """Judge each label by a model that did not see its row. Options are those of `tamis audit`.

    With `dev`, the labels of that table are judged, by a model of all of `data`.
    """
    outputs = Outputs(table=output, raw=raw, report=report, charts=charts)
    outputs.check(data, dev, options.get("unlabelled"))
    named = metric and get_metric(metric)
    if dev is not None:
        refuse_split_options(options, "with --dev")
    dataset = open_dataset(
        data, {"threshold": None} | options, progress, splits=False, provisional=False, others=[dev]
    )
    if replace(dataset.splitting, group=None, folds=None) != Splitting():
        raise TamisError("audit scores every row once, in folds. Give only --folds and --group.")
    labelled = dataset.labelled if dev is None else dataset.open_eval_data(dev)
    progress(task := "Scoring every row", None)
    predicted, wary = _judged(dataset, labelled, partial(progress, task))
    issues, rows = find_label_issues(wary), labelled.rows
    notes = dataset.labelled.notes + ([] if dev is None else labelled.notes)
    style = None if outputs.has_lists else dataset.schema.labels
    table, origin = _ranked(labelled, issues, style, notes)

    flagged = issues.flagged.nonzero()[0]
    flagged = flagged[np.argsort(-issues.scores[flagged], kind="stable")]
    given, suggested = (
        as_text(decode_labels(rows.targets.classes, codes[flagged], _IN_PROSE)).replace(
            "", "no class"
        )
        for codes in (rows.targets.codes, issues.suggested)
    )
    changes = (given + " → " + suggested).rename("change").value_counts(name="rows")
    suspects = [
        Suspect(int(rows.row_numbers[row]), rows.text(row), old, new, float(issues.scores[row]))
        for row, old, new in zip(flagged[:_ROWS_REPORTED].tolist(), given, suggested, strict=False)
    ]
    chosen = named or default_metric(dataset)
    result = Audit(
        table=table,
        rows=rows.frame.height,
        flagged=flagged.size,
        conflicts=_conflicts(labelled, issues),
        suspects=suspects,
        changes=dict(changes.sort("rows", "change", descending=[True, False]).rows()),
        metric=chosen,
        score=chosen.compute(predicted),
        description=dataset.describe(),
        output=outputs.save_table(table, origin),
        origin=origin,
        notes=notes,
    )
    return outputs.save_pictures(result)


def _judged(
    dataset: Dataset, labelled: LabelledTable, done: Callable[[float], None]
) -> tuple[EvalPredictions, EvalPredictions]:
    """The rows as the model predicts them, and as one does that trusts doubtful labels less."""
    model, rows = dataset.model, dataset.labelled.rows
    if labelled is not dataset.labelled:
        fitted = fit_model(model, dataset.corpus, rows.targets, rows.weights, done=done).model
        return (labelled.rows.predict_with(fitted),) * 2
    if (distinct := np.unique(rows.groups).size) < MIN_ROWS_TO_SCORE:
        unit = "distinct row" if dataset.splitting.group is None else "group"
        raise TamisError(
            f"{counted(distinct, unit)} cannot check each other. Give at least {MIN_ROWS_TO_SCORE}."
        )
    if (folds := dataset.splitting.folds) and folds > MAX_FOLDS:
        dataset.labelled.notes.append(f"Used {MAX_FOLDS} folds, the most that audit takes.")
        folds = MAX_FOLDS
    # Folds keep equal fingerprints together.
    corpus = replace(dataset.corpus, fingerprints=rows.groups.astype(np.uint64), originals=None)

    def held_out(counts: Corpus, weights: Array) -> EvalPredictions:
        # A row of weight 0 must be scored too.
        fit = fit_model(
            model,
            counts,
            rows.targets,
            np.maximum(weights, 1e-9),
            every_row=True,
            folds=folds,
            done=done,
        )
        return make_eval_predictions(
            fit.model.decision, fit.logits, rows.targets, rows.duplicates, rows.groups
        )

    first = held_out(corpus.take(np.arange(rows.frame.height)), rows.weights)
    # Fine-tuning every fold a second time would take too long for what it adds.
    if rows.targets.multi_label or model.preset.finetunes:
        return first, first
    return first, held_out(corpus, rows.weights * label_trust_weights(first))


def _ranked(
    labelled: LabelledTable, issues: LabelIssues, style: LabelSource | None, notes: list[str]
) -> tuple[pl.DataFrame, Origin]:
    """Rows with no label come last, with no score."""
    rows, height = labelled.rows, labelled.table.height
    ranks = np.argsort(-issues.scores, kind="stable")
    order = np.append(rows.row_numbers[ranks], np.setdiff1d(np.arange(height), rows.row_numbers))
    firsts = np.unique(rows.duplicates, return_index=True)[1][rows.duplicates]
    judged = pl.DataFrame(
        {
            "suggested": decode_labels(rows.targets.classes, issues.suggested, style),
            "score": issues.scores,
            "flagged": issues.flagged,
            "conflict": pl.Series(rows.row_numbers[firsts]).set(
                pl.Series(~issues.conflicting), None
            ),
        }
    )[ranks]
    judged = pl.concat([judged, judged.clear(height - ranks.size)])
    judged = judged.with_columns(pl.col("flagged").fill_null(False))
    table = add_columns(labelled.table[order], {"row": pl.Series(order)} | judged.to_dict(), notes)
    return table, labelled.origin.take(order)


def _conflicts(labelled: LabelledTable, issues: LabelIssues) -> list[list[int]]:
    texts: dict[int, list[int]] = {}
    for row in issues.conflicting.nonzero()[0]:
        texts.setdefault(int(labelled.rows.duplicates[row]), []).append(
            int(labelled.rows.row_numbers[row])
        )
    return list(texts.values())
