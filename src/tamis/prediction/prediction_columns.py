"""The columns that `predict` adds to a batch of rows."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tamis.data.cells import group_into_lists
from tamis.data.column_names import unused_prefix
from tamis.errors import quoted
from tamis.model.decision import Decision, top_classes
from tamis.model.targets import LabelSource, Targets
from tamis.native.arrays import Array, Bools, Float32s


@dataclass(frozen=True)
class PredictionColumns:
    decision: Decision
    top: int = 0
    every_class: bool = False
    min_confidence: float = 0.0
    style: LabelSource = field(default_factory=LabelSource)
    """How the training file wrote several labels."""
    has_lists: bool = True
    """Whether the output can hold lists."""

    def compute(
        self, logits: Float32s, present: Bools, about: tuple[int, ...] | None = None
    ) -> tuple[dict[str, pl.Series], Array, Bools]:
        """The new columns, empty where a row is not `present`; the answers; and which are sure.

        Of several labels, only the classes that it is `about` need to be sure.
        """
        decision, labels = self.decision, pl.Series(self.decision.classes.tolist())
        shares, chosen = decision.probabilities(logits), decision.choose(logits)
        confidence = decision.confidence(shares, chosen)
        judged = confidence
        if about and decision.multi_label:
            judged = shares[:, list(about)].max(axis=1)
        sure = present & (judged >= self.min_confidence)
        prediction = decode_labels(decision.classes, chosen, None if self.has_lists else self.style)
        added = {"prediction": _kept(prediction, sure), "confidence": pl.Series(confidence)}
        if self.style.indicators:
            added |= {name: _kept(one, sure) for name, one in self._indicators(chosen).items()}
        if decision.positive is not None:
            added["probability"] = pl.Series(shares[:, decision.positive])
        if self.top:
            best, chances = top_classes(shares, self.top)
            for rank in range(best.shape[1]):
                added[f"top_{rank + 1}"] = labels.gather(best[:, rank])
                added[f"top_{rank + 1}_probability"] = pl.Series(chances[:, rank])
        for number, label in enumerate(labels if self.every_class else ()):
            added[f"probability_{label}"] = pl.Series(shares[:, number])
        return {name: _kept(column, present) for name, column in added.items()}, chosen, sure

    def _indicators(self, chosen: Array) -> dict[str, pl.Series]:
        """A column for each class, with the training file's marks for yes and no."""
        classes, marks = self.decision.classes, pl.Series(self.style.marks or [1, 0])
        has = Targets(classes, self.decision.form, chosen).indicators(np.arange(classes.size))
        places = (~has).astype(np.uint8)
        return {f"prediction_{c}": marks.gather(places[:, at]) for at, c in enumerate(classes)}


def decode_labels(classes: Array, chosen: Array, style: LabelSource | None) -> pl.Series:
    """Class numbers as labels, or a table of booleans as lists, which `style` may join."""
    labels = pl.Series(classes.tolist(), strict=False)
    if chosen.ndim == 1:
        return labels.gather(chosen)
    rows, numbers = chosen.nonzero()
    lists = group_into_lists(labels.gather(numbers), pl.Series(rows), len(chosen))
    if style is None or style.separator is None:
        return lists
    text = lists.cast(pl.List(pl.String)).list.join(style.joiner or style.separator)
    return style.brackets[0] + text + style.brackets[1] if style.brackets else text


def add_columns(frame: pl.DataFrame, added: dict[str, pl.Series], notes: list[str]) -> pl.DataFrame:
    """The frame with more columns. If a name is taken, all get a prefix, which is noted once."""
    prefix = unused_prefix(list(added), frame.columns)
    if prefix:
        new = quoted(prefix + name for name in added)
        if (note := f"Kept the columns that were there. The new ones are {new}.") not in notes:
            notes.append(note)
    return frame.hstack([column.rename(prefix + name) for name, column in added.items()])


def _kept(column: pl.Series, keep: Bools) -> pl.Series:
    return column if keep.all() else pl.select(pl.when(pl.Series(keep)).then(column)).to_series()
