"""The charts and tables that show where a model is right, and where and why it is wrong."""

from collections.abc import Callable, Sequence

import numpy as np

from tamis.errors import quoted
from tamis.evaluation import metrics, ranking_metrics
from tamis.evaluation.error_analysis import Mistake
from tamis.evaluation.metrics import EvalPredictions
from tamis.evaluation.scores import READ_PERCENTS, Scores
from tamis.model.explanation import Term, strongest_terms
from tamis.model.fitted import FittedModel
from tamis.native.arrays import Array, Bools, Float64s
from tamis.report import charts
from tamis.report.blocks import Block, Heading, ReportTable
from tamis.report.charts import Bar, Line
from tamis.report.scores import WEAKEST_SHOWN, class_grid, unknown_grid

_MOST_LINES, _MOST_ROWS, _MOST_PANELS, _TERMS_SHOWN = len(charts.COLOURS), 25, 12, 10
_Ranked = dict[str, tuple[Float64s, Bools]]


def describe_diagnostics(
    model: FittedModel, predicted: EvalPredictions, scores: Scores, mistakes: Sequence[Mistake]
) -> list[Block]:
    blocks = [*_confusion(predicted), *_ranking(predicted), *_calibration(predicted)]
    blocks += [*_mistakes(model, mistakes), *_words(model)]
    if len(scores.per_class) > _MOST_ROWS:
        blocks += [Heading("Every class"), class_grid(scores.per_class)]
    if scores.unknown is not None and len(scores.unknown.classes) > WEAKEST_SHOWN:
        blocks += [Heading("Every unknown class"), unknown_grid(scores.unknown.classes)]
    return blocks


def _term_name(model: FittedModel, term: Term) -> str:
    return term.name(with_field=len({field.column for field in model.fields}) > 1)


def _confusion(predicted: EvalPredictions) -> list[Block]:
    truth = predicted.truth
    if truth.multi_label:
        return []
    pairs = np.stack([truth.codes, predicted.predicted_codes])
    shown = np.unique(pairs)
    title = "Confusion matrix"
    if shown.size > _MOST_ROWS:
        errors = np.bincount(pairs[:, ~predicted.right].ravel(), minlength=truth.classes.size)
        title += f": the {_MOST_ROWS} most confused of {shown.size:,} classes"
        shown = np.sort(shown[np.argsort(-errors[shown], kind="stable")[:_MOST_ROWS]])
    names = list(map(str, truth.classes[shown]))
    down, across = np.where(np.isin(pairs, shown), shown.searchsorted(pairs), shown.size)
    counts = _crossed(down, across, shown.size + 1, shown.size + 1)[:-1]
    columns = [*names, "(others)"] if counts[:, -1].any() else names
    table = counts[:, : len(columns)].tolist()
    chart = charts.heatmap("confusion", title, table, (columns, names), ("predicted", "true class"))
    return [Heading("Which classes are confused"), chart]


def _crossed(down: Array, across: Array, height: int, width: int) -> Array:
    return np.bincount(down * width + across, minlength=height * width).reshape(height, width)


def _subjects(predicted: EvalPredictions) -> _Ranked:
    """The positive class, or each class against the rest, or, if there are many, all at once."""
    rankings = predicted.rankings()
    if len(rankings) > _MOST_LINES:
        return {"all classes pooled": (predicted.shares.ravel(), predicted.actual.ravel())}
    return {str(predicted.truth.classes[k]): pair for k, pair in rankings.items()}


def _ranking(predicted: EvalPredictions) -> list[Block]:
    subjects = _subjects(predicted)
    if not subjects:
        return []
    (first, (_, relevant)), *others = subjects.items()
    of = "" if others else f": {first}"

    def series(curve: Callable[..., tuple[Float64s, Float64s]]) -> list[Line]:
        return [Line(name, *curve(*ranked)) for name, ranked in subjects.items()]  # type: ignore[arg-type]

    rows = [
        (
            name,
            ranking_metrics.roc_auc(*ranked),
            ranking_metrics.average_precision(*ranked),
            *(ranking_metrics.recall_at_share(*ranked, percent / 100) for percent in READ_PERCENTS),
        )
        for name, ranked in subjects.items()
    ]
    base = None if others else (float(relevant.mean()),) * 2
    roc, recall = ("false positive rate", "true positive rate"), ("recall", "precision")
    reading = "share of all rows read, likeliest first", "share of the class caught"
    return [
        Heading("How well rows are ranked"),
        "Each class is set against the rest, and dashes show chance. The last columns give the "
        "share of a class that is caught when only the likeliest rows are read.",
        ReportTable(
            ("class", "AUC", "average precision", *(f"top {n}%" for n in READ_PERCENTS)), rows
        ),
        charts.line_chart(
            "roc",
            f"ROC curve{of}",
            series(ranking_metrics.roc_curve),
            roc,
            unit=True,
            chance=(0, 1),
        ),
        charts.line_chart(
            "precision-recall",
            f"Precision and recall{of}",
            series(ranking_metrics.precision_recall_curve),
            recall,
            unit=True,
            chance=base,
            steps=True,
        ),
        charts.line_chart(
            "caught",
            f"Caught by reading{of}",
            series(ranking_metrics.gain_curve),
            reading,
            unit=True,
            chance=(0, 1),
        ),
    ]


def _calibration(predicted: EvalPredictions) -> list[Block]:
    truth, shares, actual = predicted.truth, predicted.shares, predicted.actual
    is_binary = predicted.probabilities.shape[1] == 2 and not truth.multi_label
    one = 1 if predicted.positive is None else predicted.positive
    if is_binary:
        claimed, happened = shares[:, one], actual[:, one]
        axes = f"probability of {truth.classes[one]}", "share that had it"
    elif truth.multi_label:
        claimed, happened = shares.ravel(), actual.ravel()
        axes = "probability of a class", "share that had it"
    else:
        claimed, happened = predicted.likeliest()
        axes = "confidence", "share that was right"
    bins = metrics.calibration_bins(claimed)
    sizes = np.bincount(bins)
    # A bin of a few rows shows only noise.
    full = sizes >= min(5, sizes.max())
    xs, ys = (np.bincount(bins, values)[full] / sizes[full] for values in (claimed, happened))
    line = Line("model", xs.tolist(), ys.tolist(), np.sqrt(ys * (1 - ys) / sizes[full]).tolist())
    reliability = charts.line_chart(
        "reliability", "Reliability", [line], axes, unit=True, chance=(0, 1), points=True
    )
    title, names = "Probabilities by true class", list(map(str, truth.classes))
    if is_binary:
        spread = {
            names[k]: (np.histogram(claimed[has], 20, (0, 1))[0] / has.sum()).tolist()
            for k in (0, 1)
            if (has := actual[:, k]).any()
        }
        histogram = charts.histogram("probabilities", title, spread, (axes[0], "share of its rows"))
    else:
        tenths = np.minimum(shares[actual] * 10, 9).astype(int)
        counts = _crossed(actual.nonzero()[1], tenths, len(names), 10)
        shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_ROWS])
        shown = shown[counts[shown].any(axis=1)]
        title += f": the {_MOST_ROWS} largest" if len(names) > _MOST_ROWS else ""
        labels = [f"{tenth / 10:.1f}" for tenth in range(10)], [names[k] for k in shown]
        across = "probability given to the true class, from"
        histogram = charts.heatmap(
            "probabilities", title, counts[shown].tolist(), labels, (across, "true class")
        )
    return [
        Heading("Whether the probabilities can be trusted"),
        "On the dashed line, things happen as often as the model says. Bars are a standard error.",
        reliability,
        histogram,
    ]


def _mistakes(model: FittedModel, mistakes: Sequence[Mistake]) -> list[Block]:
    def named(label: object) -> str:
        return quoted(label) or "no class" if isinstance(label, list) else str(label)

    rows = [
        (
            one.row,
            one.text,
            named(one.label),
            named(one.prediction),
            one.confidence,
            ", ".join(f"{_term_name(model, term)} (+{term.weight:.2f})" for term in one.terms),
        )
        for one in mistakes
    ]
    header = "row", "text", "label", "predicted", "confidence", "misled by (log-odds)"
    advice = "Rows count from 0. A sure mistake is often a wrong label: tamis audit finds those."
    return (
        [Heading("The most confident mistakes"), advice, ReportTable(header, rows)] if rows else []
    )


def _words(model: FittedModel) -> list[Block]:
    strongest = zip(map(str, model.classes), strongest_terms(model, _TERMS_SHOWN), strict=True)
    groups = {
        label: [Bar(_term_name(model, term), term.weight) for term in terms]
        for label, terms in strongest
        if terms
    }
    heading = Heading("The strongest words of each class")
    if 0 < len(groups) <= _MOST_PANELS:
        return [heading, charts.bar_panels("words", "Strongest words", groups, "weight")]
    rows = [(label, ", ".join(bar.label for bar in items)) for label, items in groups.items()]
    return [heading, ReportTable(("class", "terms, strongest first"), rows)]
