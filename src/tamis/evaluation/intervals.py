"""95% intervals for scores. Duplicate rows count as one piece of evidence, not as many."""

from collections.abc import Callable

import numpy as np

from tamis.native.arrays import Array, Bools, Float64s, Int64s

Interval = tuple[float, float]

BUCKETS = 200
_Z = 1.959964
_RESAMPLES = 500


def effective_sample_size(groups: Int64s) -> float:
    """Kish's effective sample size, for rows that are right or wrong together within a group."""
    sizes = np.bincount(groups)
    return float(groups.size**2 / (sizes**2).sum()) if groups.size else 0.0


def grouped_worth(right: Bools, duplicates: Int64s, groups: Int64s) -> float:
    """The share of the effective rows that is left if rows of a group tend to err together.

    It is one over the design effect, from the variance of accuracy between groups.
    """
    if np.array_equal(duplicates, groups):
        return 1.0
    rows, share, count = effective_sample_size(duplicates), right.mean(), groups.max() + 1
    least = effective_sample_size(groups) / rows
    variance = (np.bincount(groups, right - share) ** 2).sum() / right.size**2
    if count < 2 or not variance:
        return least
    return float(np.clip(share * (1 - share) * (count - 1) / count / variance / rows, least, 1))


def wilson_interval(share: float, rows: float) -> Interval:
    """Wilson's (1927) score interval for a proportion."""
    if not rows:
        return 0.0, 1.0
    centre = share + _Z**2 / (2 * rows)
    reach = _Z * np.sqrt(share * (1 - share) / rows + _Z**2 / (4 * rows**2))
    low, high = (np.array([centre - reach, centre + reach]) / (1 + _Z**2 / rows)).tolist()
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def auc_interval(auc: float, positives: float, negatives: float) -> Interval:
    """Wilson's interval at the sample size that has the variance of Hanley and McNeil (1982).

    Their own interval has no width when the area is 1, however few the rows.
    """
    spread = 1 + (positives - 1) * auc / (2 - auc) * (1 - auc) / max(auc, 1e-12)
    spread += (negatives - 1) * auc / (1 + auc)
    return wilson_interval(auc, positives * negatives / spread)


def bootstrap(score: Callable[[Array], Array], buckets: Float64s, rows: float) -> Interval:
    """The percentile interval of `score`, resampling buckets of rows.

    `buckets` is (BUCKETS, ...) of counts; `score` maps (n, ...) of summed counts to n scores.
    """
    chances = np.full(len(buckets), 1 / len(buckets))
    draws = np.random.default_rng(0).multinomial(len(buckets), chances, _RESAMPLES)
    # The counts are whole numbers, so this product is exact however BLAS orders it.
    scores = score(np.tensordot(draws.astype(np.float64), buckets, 1))
    actual = score(buckets.sum(axis=0)[None])[0]
    # Resamples lose rare classes, which shifts a macro average. Their spread is still right.
    low, high = np.clip(np.quantile(scores, [0.025, 0.975]) - np.median(scores) + actual, 0, 1)
    # With few mistakes or none, resamples all agree. Wilson's interval still shows the doubt.
    least, most = wilson_interval(float(actual), rows)
    return min(float(low), least), max(float(high), most)
