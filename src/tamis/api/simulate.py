"""`tamis.simulate`: replay labelling on rows whose labels are known."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, count
from typing import Any

import numpy as np
import polars as pl

from tamis.data.files import AnyPath
from tamis.datasets.column_roles import Reading, take_options
from tamis.datasets.training_data import Dataset, open_dataset
from tamis.errors import TamisError, counted, quoted
from tamis.evaluation import metrics, ranking_metrics
from tamis.evaluation.splits import LabelledRows, Split, Splitting, split_rows
from tamis.evaluation.trials import Candidate, Trials
from tamis.model.featurize import featurize
from tamis.native.arrays import Bools, Int64s
from tamis.options.unused import among, refuse
from tamis.options.values import parsed, whole
from tamis.prediction.prediction_columns import add_columns
from tamis.progress import Progress, no_progress
from tamis.project.active_learning.feature_matrix import add_embeddings, build_feature_matrix
from tamis.project.active_learning.simulation import simulate_labelling
from tamis.project.active_learning.stopping_rule import find_stopping_point
from tamis.project.settings import OPTIONS, Settings, checked
from tamis.report import charts as drawing
from tamis.report.blocks import Block, ReportTable, to_json_safe
from tamis.report.outputs import Outputs
from tamis.report.tabular import TabularResult

_TEACHING_LABELS, _TEACHING_ROUND = 1_000, 10
_CURVE_POINTS, _FEWEST_SCORED = 100, 20
_SETTINGS = {name: OPTIONS[name] for name in OPTIONS if name not in ("overlap", "multi_label")}


@dataclass(frozen=True)
class Lesson:
    labels: int
    accuracy: float
    random: float
    """The accuracy with as many labels drawn at random."""


@dataclass(frozen=True, repr=False)
class Simulation(TabularResult):
    title = "Simulation"
    table: pl.DataFrame
    """The labelled rows of the input, in the order of reading."""
    settings: Settings
    positive: Any
    relevant: Bools | None
    """For the rows that were read, in order, if there is a positive class."""
    total: int
    """All relevant rows."""
    stopped_at: int
    """The rows read when the stopping rule was met, or all rows if it never was."""
    lessons: list[Lesson]
    description: str
    output: str | None
    notes: list[str]

    @property
    def recall_at_stop(self) -> float | None:
        if self.relevant is None:
            return None
        return float(self.relevant[: self.stopped_at].sum() / self.total)

    @property
    def loss(self) -> float | None:
        """1 - AUC: the share of irrelevant rows that come before a relevant one."""
        if self.relevant is None or self.relevant.sum() < self.total:
            return None
        relevant = np.pad(self.relevant, (0, self.table.height - self.relevant.size))
        return 1 - ranking_metrics.roc_auc(-np.arange(relevant.size, dtype=np.float64), relevant)

    @property
    def read_for_95(self) -> int | None:
        hits = () if self.relevant is None else self.relevant.nonzero()[0]
        needed = -(-95 * self.total // 100)
        return int(hits[needed - 1]) + 1 if 0 < needed <= len(hits) else None

    @property
    def wss_95(self) -> float | None:
        """The share of the pile that reaching 95% recall saves over reading at random."""
        return self.read_for_95 and 0.95 - self.read_for_95 / self.table.height

    def blocks(self) -> list[Block]:
        rows, blocks = self.table.height, list[Block]([self.description])
        if self.read_for_95 is not None:
            blocks.append(
                f"95% of the {self.total:,} {quoted([self.positive])} rows were found after "
                f"reading {self.read_for_95:,} ({self.read_for_95 / rows:.1%}): "
                f"work saved {self.wss_95:.3f}."
                + ("" if self.loss is None else f" Loss {self.loss:.4f}.")
            )
        elif self.relevant is not None:
            found = f"{self.relevant.sum():,} of the {self.total:,} {quoted([self.positive])} rows"
            blocks.append(f"{found} were found in {counted(self.relevant.size, 'label')}.")
        if self.settings.sought is not None:
            aim = f"The test for {self.settings.recall:.0%} recall"
            blocks.append(
                f"{aim} was met after {self.stopped_at:,} ({self.stopped_at / rows:.1%}), "
                f"where true recall was {self.recall_at_stop:.3f}."
                if self.stopped_at < rows
                else f"{aim} was not met before the reading ended."
            )
        if self.lessons:
            cells = [(one.labels, one.accuracy, one.random) for one in self.lessons]
            blocks.append(ReportTable(("labels", "accuracy", "with random labels"), cells))
        return blocks + ([f"Saved {self.output}, in the order of reading."] if self.output else [])

    def details(self) -> list[Block]:
        blocks: list[Block] = []
        if self.relevant is not None:
            recall = np.append(0, self.relevant.cumsum()) / self.total
            read = np.arange(recall.size) / self.table.height
            parts = {
                "read": slice(self.stopped_at + 1),
                "after the stop": slice(self.stopped_at, None),
            }
            lines = [
                drawing.Line(k, read[at].tolist(), recall[at].tolist())
                for k, at in parts.items()
                if read[at].size > 1
            ]
            axes = "share of the pile read", "recall"
            blocks.append(
                drawing.line_chart("recall", "Recall", lines, axes, unit=True, chance=(0, 1))
            )
        if self.lessons:
            sizes = [one.labels for one in self.lessons]
            lines = [
                drawing.Line("teach", sizes, [one.accuracy for one in self.lessons]),
                drawing.Line("random", sizes, [one.random for one in self.lessons]),
            ]
            axes = "labels", "accuracy"
            blocks.append(
                drawing.line_chart("learning", "Learning", lines, axes, scale="log", points=True)
            )
        return blocks

    def to_dict(self) -> dict[str, Any]:
        names = "positive", "stopped_at", "recall_at_stop", "loss", "read_for_95", "wss_95"
        found = {"rows": self.table.height, "goal": self.settings.goal, "relevant": self.total}
        found |= {name: getattr(self, name) for name in (*names, "lessons", "output", "notes")}
        if self.relevant is not None:
            recall = self.relevant.cumsum() / self.total
            places = np.unique(np.linspace(0, recall.size - 1, _CURVE_POINTS).astype(int)).tolist()
            found["recall_curve"] = [{"read": at + 1, "recall": float(recall[at])} for at in places]
        return to_json_safe(found)


def simulate(
    data: Any,
    output: AnyPath | None = None,
    *,
    positive: object = None,
    budget: int | None = None,
    every: int | None = None,
    test: Any = None,
    raw: bool = False,
    threads: int | None = None,
    report: AnyPath | None = None,
    charts: AnyPath | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Simulation:
    """Choose rows as `tamis label` would, and see each one's label only then.

    Options are those of `tamis simulate`. The model is trained again after `every` so many labels,
    until `budget` rows have been read.
    """
    outputs = Outputs(table=output, raw=raw, report=report, charts=charts)
    outputs.check(data, test)
    budget, every = parsed("budget", budget, whole(2)), parsed("every", every, whole(1))
    reading, changes = take_options(Reading, options), checked(options, _SETTINGS)
    given = vars(reading) | {"positive": positive, "threads": threads}
    finds = changes.get("goal", "teach" if positive is None else "find") == "find"
    dataset = open_dataset(
        data, given, progress, splits=not finds, provisional=False, others=[test]
    )
    rows, notes = dataset.labelled.rows, list(dataset.labelled.notes)
    rows = replace(rows, targets=replace(rows.targets, sample=None))
    settings = _settings(dataset, changes)
    pool, scored = np.arange(rows.frame.height), None
    if settings.sought is None:
        refuse(among(changes, "recall", "confidence"), "with the goal teach")
        pool, scored = _parted(dataset, rows, test, settings.seed)
    elif test is not None:
        raise TamisError("Only the goal teach scores a model on --test. Give --goal teach.")

    progress("Reading the pile", None)
    feature_matrix = build_feature_matrix(rows.frame[pool], settings, threads)
    if settings.preset == "semantic":
        feature_matrix = add_embeddings(
            feature_matrix, settings.encoder, threads, partial(progress, "Embedding")
        )
        notes += [note for note in feature_matrix.notes if note not in notes]
    has = rows.targets.take(pool).indicators(np.arange(rows.targets.classes.size))
    truth = [tuple(compress(count(), row)) for row in has.tolist()]
    teaching = settings.sought is None
    most = min(budget or (_TEACHING_LABELS if teaching else pool.size), pool.size)
    every = every or (_TEACHING_ROUND if teaching else 1)
    start = _start(has, settings)
    read = simulate_labelling(
        feature_matrix, truth, start, settings, most, every, partial(progress, "Labelling"), threads
    )
    order, chosen = pool[[row for row, _ in read]], [how for _, how in read]

    name, relevant, total, stop, lessons = None, None, 0, rows.frame.height, []
    if settings.positive is not None:
        name = rows.targets.classes.tolist()[settings.positive]
        marks = rows.targets.indicators(np.array([settings.positive]))[:, 0]
        relevant, total = marks[order], int(marks.sum())
        if not teaching:
            stop = find_stopping_point(
                relevant, len(start), stop, settings.recall, settings.confidence
            )
    if scored is not None:
        progress("Scoring", None)
        lessons = _lessons(dataset, rows, order, chosen, pool, scored, settings)
    unread = np.setdiff1d(np.arange(rows.frame.height), order)
    places = rows.row_numbers[np.append(order, unread)]
    added = {"row": pl.Series(places), "chosen": pl.Series(chosen + ["unread"] * unread.size)}
    table = add_columns(dataset.labelled.table[places], added, notes)
    origin = dataset.labelled.origin.take(places)
    result = Simulation(
        table=table,
        settings=settings,
        positive=name,
        relevant=relevant,
        total=total,
        stopped_at=stop,
        lessons=lessons,
        description=f"{dataset.describe()} Goal: {settings.goal}.",
        output=outputs.save_table(table, origin),
        origin=origin,
        notes=notes,
    )
    return outputs.save_pictures(result)


def _settings(dataset: Dataset, changes: dict[str, Any]) -> Settings:
    decision = dataset.schema.decision
    fields = {field.column: str(field.kind) for field in dataset.schema.fields}
    goal = "teach" if decision.positive is None else "find"
    settings = replace(Settings(fields, goal, decision.positive, decision.multi_label), **changes)
    if settings.goal == "find" and settings.positive is None:
        raise TamisError(
            f"Which class is to be found? Name one of {quoted(decision.classes)} with --positive."
        )
    if settings.goal == "follow":
        raise TamisError("Only find and teach can be replayed. Give one of them as --goal.")
    settings.require_use_for_encoder()
    return settings


def _start(has: Bools, settings: Settings) -> list[int]:
    """One row with the positive class, or with some class, and one without."""
    rng = np.random.default_rng(settings.seed)
    mixed = np.flatnonzero(has.any(axis=0) & ~has.all(axis=0))
    if not mixed.size or settings.positive not in (None, *mixed):
        raise TamisError("Every row has the class, or none has. Name another with --positive.")
    marks = has[:, rng.choice(mixed) if settings.positive is None else settings.positive]
    return [int(rng.choice(side.nonzero()[0])) for side in (marks, ~marks)]


def _parted(
    dataset: Dataset, rows: LabelledRows, test: Any, seed: int
) -> tuple[Int64s, LabelledRows]:
    """The rows to choose from, and others to score on."""
    if test is not None:
        return np.arange(rows.frame.height), dataset.open_eval_data(test).rows
    (split,) = split_rows(rows, Splitting(holdout=0.2), seed).splits
    return split.train, rows.take(np.asarray(split.test))


def _lessons(
    dataset: Dataset,
    rows: LabelledRows,
    order: Int64s,
    chosen: list[str],
    pool: Int64s,
    scored: LabelledRows,
    settings: Settings,
) -> list[Lesson]:
    """A project's model, with its pile and sample, on the first labels and on as many at random."""
    model = dataset.model.with_params(**settings.model_options(dataset.model.threads))
    others = np.random.default_rng(settings.seed).permutation(np.setdiff1d(pool, order[:2]))
    sizes = sorted({order.size} | {n for k in range(6) if (n := order.size >> k) >= _FEWEST_SCORED})

    def accuracies(read: Int64s, sample: Bools | None) -> list[float]:
        data, rest = rows.take(read), rows.frame[np.setdiff1d(pool, read)]
        data = replace(data, targets=replace(data.targets, sample=sample))
        corpus = featurize(model, data.frame, None if rows.targets.multi_label else rest)
        splits = [Split(np.arange(size), scored) for size in sizes]
        trials = Trials(model, data, corpus)
        (found,) = trials.run([Candidate()], splits, lambda trial: metrics.accuracy(trial.test))
        if isinstance(found, TamisError):
            raise found
        return found

    taught = accuracies(order, np.array(chosen) == "random")
    drawn = accuracies(np.append(order[:2], others)[: order.size], None)
    return list(map(Lesson, sizes, taught, drawn))
