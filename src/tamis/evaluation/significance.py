"""A metric over several splits, its spread, and whether two models differ beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamis.evaluation.metrics import EvalPredictions, Metric
from tamis.evaluation.splits import LabelledRows, Split
from tamis.native.arrays import Float64s

SIGNIFICANCE_LEVEL = 0.05
_BLOCKS = 20


@dataclass(frozen=True)
class Estimate:
    mean: float
    spread: float
    """The standard deviation over the splits or, with one split, the standard error."""
    parts: Float64s
    """The value in each split or, with one, the jackknife's pseudo-value for each block of rows."""


@dataclass(frozen=True)
class Difference:
    mean: float
    error: float
    """Its standard error."""
    low: float
    high: float
    p: float
    """The two-sided p-value against no difference."""


class SplitStatistics:
    """Measures each split by `parts`, and sums those up by `estimate`."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self.single = len(splits) == 1
        tested = sum(0 if isinstance(s.test, LabelledRows) else s.test.size for s in splits)
        self._overlap = 0.0 if self.single else tested / sum(split.train.size for split in splits)

    @property
    def spread_name(self) -> str:
        return "one standard error" if self.single else "one standard deviation over the splits"

    def measure(self, metric: Metric, predicted: EvalPredictions) -> Float64s:
        """The metric, followed, if there is one split, by its value without each block of rows."""
        values = [metric.compute(predicted)]
        if self.single:
            blocks = np.unique(predicted.groups, return_inverse=True)[1] % _BLOCKS
            count = blocks.max() + 1 if blocks.any() else 0
            values += [metric.compute(predicted.take(blocks != block)) for block in range(count)]
        return np.array(values)

    def estimate(self, parts: Sequence[Float64s]) -> Estimate:
        if not self.single:
            values = np.concatenate(parts)
            return Estimate(nan_mean(values), _deviation(values), values)
        whole, without = parts[0][0], parts[0][1:]
        values = without.size * whole - (without.size - 1) * without
        return Estimate(float(whole), _deviation(values) / max(values.size, 1) ** 0.5, values)

    def difference(self, first: Estimate, second: Estimate) -> Difference:
        """A paired t-test. Splits share training rows, so the variance is raised by the ratio of
        test to training rows (Nadeau and Bengio 2003, "Inference for the generalization error")."""
        from scipy.special import stdtr, stdtrit

        gaps, mean = first.parts - second.parts, first.mean - second.mean
        if (count := np.count_nonzero(~np.isnan(gaps))) < 2:
            return Difference(mean, np.nan, np.nan, np.nan, 1.0)
        error = _deviation(gaps) * (1 / count + self._overlap) ** 0.5
        reach = float(stdtrit(count - 1, 1 - SIGNIFICANCE_LEVEL / 2)) * error
        p = 2 * stdtr(count - 1, -abs(mean) / error) if error > 1e-12 else abs(mean) < 1e-12
        return Difference(mean, error, mean - reach, mean + reach, float(p))


def nan_mean(values: Sequence[float] | Float64s) -> float:
    """The mean of those that are numbers."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def _deviation(values: Float64s) -> float:
    known = values[~np.isnan(values)]
    return float(known.std(ddof=1)) if known.size > 1 else 0.0
