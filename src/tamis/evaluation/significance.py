"""The mean and spread of a metric over splits, and a test of whether two models differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamis.evaluation.metrics import EvalPredictions, Metric
from tamis.evaluation.splits import LabelledRows, Split
from tamis.native.arrays import Float64s

SIGNIFICANCE_LEVEL = 0.05
_JACKKNIFE_BLOCKS = 20
# A difference or a standard error under this is rounding noise.
_EPSILON = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A model's score on a metric, with its uncertainty."""

    mean: float
    spread: float
    """The standard deviation over the splits or, with one split, the standard error."""
    values: Float64s
    """The score on each split or, with one split, the jackknife pseudo-value of each block."""


@dataclass(frozen=True)
class Difference:
    """One model's score minus another's."""

    mean: float
    error: float
    """Its standard error."""
    low: float
    """With `high`, its 95% confidence interval."""
    high: float
    p: float
    """The two-sided p-value against no difference."""


class SplitStatistics:
    """Turns the scores on a set of splits into estimates and paired tests.

    With several splits, the uncertainty comes from the variation between them. With a single one,
    such as a dev file, it comes from a jackknife that leaves out one block of rows at a time.
    """

    def __init__(self, splits: Sequence[Split]) -> None:
        self.is_single_split = len(splits) == 1
        self._test_to_train_ratio = 0.0
        if not self.is_single_split:
            tests = [split.test for split in splits if not isinstance(split.test, LabelledRows)]
            train_rows = sum(split.train.size for split in splits)
            self._test_to_train_ratio = sum(test.size for test in tests) / train_rows

    @property
    def spread_name(self) -> str:
        """What `Estimate.spread` is, for a caption."""
        if self.is_single_split:
            return "one standard error"
        return "one standard deviation over the splits"

    def measure(self, metric: Metric, predictions: EvalPredictions) -> Float64s:
        """Return one split's score. For a single split, the score without each block follows."""
        values = [metric.compute(predictions)]
        if self.is_single_split:
            blocks = np.unique(predictions.groups, return_inverse=True)[1] % _JACKKNIFE_BLOCKS
            n_blocks = blocks.max() + 1 if blocks.any() else 0
            for block in range(n_blocks):
                values.append(metric.compute(predictions.take(blocks != block)))
        return np.array(values)

    def estimate(self, measurements: Sequence[Float64s]) -> Estimate:
        """Combine what `measure` returned for each split."""
        if not self.is_single_split:
            values = np.concatenate(measurements)
            return Estimate(nan_mean(values), _nan_std(values), values)
        score = measurements[0][0]
        without_block = measurements[0][1:]
        n_blocks = without_block.size
        pseudo_values = n_blocks * score - (n_blocks - 1) * without_block
        standard_error = _nan_std(pseudo_values) / max(n_blocks, 1) ** 0.5
        return Estimate(float(score), standard_error, pseudo_values)

    def difference(self, first: Estimate, second: Estimate) -> Difference:
        """Compare two models by the corrected resampled t-test.

        Splits share training rows, so a plain paired t-test would be too sure. The correction
        raises the variance by the ratio of test rows to training rows (Nadeau and Bengio, 2003,
        "Inference for the generalization error").
        """
        from scipy.special import stdtr, stdtrit

        differences = first.values - second.values
        mean = first.mean - second.mean
        count = np.count_nonzero(~np.isnan(differences))
        if count < 2:
            return Difference(mean, np.nan, np.nan, np.nan, 1.0)
        error = _nan_std(differences) * (1 / count + self._test_to_train_ratio) ** 0.5
        margin = float(stdtrit(count - 1, 1 - SIGNIFICANCE_LEVEL / 2)) * error
        if error > _EPSILON:
            p = float(2 * stdtr(count - 1, -abs(mean) / error))
        else:
            p = 1.0 if abs(mean) < _EPSILON else 0.0
        return Difference(mean, error, mean - margin, mean + margin, p)


def nan_mean(values: Sequence[float] | Float64s) -> float:
    """Return the mean of the values that are not NaN. Unlike `np.nanmean`, it never warns."""
    numbers = [value for value in values if not np.isnan(value)]
    return float(np.mean(numbers)) if numbers else np.nan


def _nan_std(values: Float64s) -> float:
    numbers = values[~np.isnan(values)]
    return float(numbers.std(ddof=1)) if numbers.size > 1 else 0.0
