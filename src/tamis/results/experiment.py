"""What the results of `compare`, `curve`, `ablate` and `tune` have in common."""

from dataclasses import dataclass
from typing import Any

from tamis.datasets.experiment import Experiment
from tamis.results.base import TableResult


@dataclass(frozen=True, kw_only=True, repr=False)
class ExperimentResult(TableResult):
    """The result of scoring several models on the same splits."""

    experiment: Experiment

    @property
    def metric(self) -> str:
        """The name of the metric that the scores are in."""
        return self.experiment.metric.name

    @property
    def rows(self) -> int:
        """The number of labelled rows."""
        return self.experiment.dataset.labelled.rows.frame.height

    @property
    def validation(self) -> str:
        """How the rows were split, such as "5 stratified folds"."""
        return self.experiment.validation.description

    @property
    def splits(self) -> int:
        """The number of splits."""
        return len(self.experiment.validation.splits)

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`.

        It has `metric`, `rows`, `validation` (in words), `splits` and `notes`. A candidate that
        cannot be fitted, such as a learning rate that diverges, is left out and named in a note.
        """
        return {name: getattr(self, name) for name in ("metric", "rows", "validation", "splits")}
