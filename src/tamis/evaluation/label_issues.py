"""Which labels are likely to be wrong, given probabilities from models that did not see them.

Flags follow Northcutt et al. 2021, "Confident learning: estimating uncertainty in dataset labels".
"""

from dataclasses import dataclass, replace

import numpy as np

from tamis.evaluation.metrics import EvalPredictions
from tamis.native.arrays import Array, Bools, Float64s, Int64s, rank_within_groups

_LEAST_TRUST, _PRIOR_SLIPS = 0.05, 3


@dataclass(frozen=True)
class LabelIssues:
    scores: Float64s
    """From 0 to 1, and higher where the label is likelier to be wrong."""
    suggested: Array
    """A class number for each row or, for multi-label data, a table of booleans."""
    flagged: Bools
    conflicting: Bools
    """Whether a duplicate of the row has another label."""


def label_trust_weights(predicted: EvalPredictions) -> Float64s:
    """A weight for each row, lower where its label is far less likely than another."""
    return np.asarray((2 * predicted.chances / predicted.shares.max(axis=1)).clip(_LEAST_TRUST, 1))


def find_label_issues(predicted: EvalPredictions) -> LabelIssues:
    truth, shares, actual = predicted.truth, predicted.shares, predicted.actual
    if truth.multi_label:
        # Each class is a question of its own, with the answers no and yes.
        each = [
            _doubts(np.stack([1 - share, share], axis=1), has.astype(np.int64))
            for share, has in zip(shares.T, actual.T, strict=True)
        ]
        scores = np.max([one[0] for one in each], axis=0)
        flips = np.transpose([one[1] for one in each])
        flagged, suggested = np.asarray(flips.any(axis=1)), actual ^ flips
        labels = np.unique(np.packbits(actual, axis=1), axis=0, return_inverse=True)[1]
    else:
        scores, flagged = _doubts(shares, truth.codes)
        suggested, labels = shares.argmax(axis=1), truth.codes
    issues = LabelIssues(scores, suggested, flagged, np.zeros(scores.size, bool))
    return _with_conflicts(issues, truth.codes, labels, predicted.duplicates)


def _doubts(shares: Float64s, codes: Int64s) -> tuple[Float64s, Bools]:
    """Each row's score, and whether it is flagged."""
    rows, width = np.arange(codes.size), shares.shape[1]
    given, sizes = shares[rows, codes], np.bincount(codes, minlength=width)
    # A row surely has a class if that is as likely as it is, on average, in the rows that have it.
    means = np.bincount(codes, given, width) / np.maximum(sizes, 1)
    sure = shares >= np.where(sizes > 0, np.maximum(means - 1e-9, 1e-6), 2)
    counted, surest = sure.any(axis=1), np.where(sure, shares, -1).argmax(axis=1)
    # The confident joint, scaled to each label's rows, says how many of them are wrong.
    wrong = np.bincount(codes, counted & (surest != codes), width)
    wrong = wrong * sizes / np.maximum(np.bincount(codes, counted, width), 1)

    likeliest = shares.argmax(axis=1)
    others = np.einsum("nk,nk->n", shares, _slips(shares, likeliest, codes).T[codes])
    scores = others / np.maximum(others + given, 1e-300)
    return scores, (rank_within_groups(scores, codes) < np.round(wrong)[codes]) & (
        likeliest != codes
    )


def _slips(shares: Float64s, likeliest: Int64s, codes: Int64s) -> Float64s:
    """(true, given): how much more often than others each slip is made. 0 on the diagonal.

    People confuse some classes and never others. The surer half of the model's answers shows which.
    """
    width = shares.shape[1]
    if width == 2:
        return 1 - np.eye(2)
    sure = rank_within_groups(shares.max(axis=1), likeliest) < np.bincount(likeliest)[likeliest] / 2
    counts = np.bincount((likeliest * width + codes)[sure], minlength=width**2).reshape(width, -1)
    usual = (counts.sum() - counts.trace() + 1) / max(counts.sum(), 1) / (width - 1)
    expected = usual * counts.sum(axis=1, keepdims=True)
    return np.asarray((counts + _PRIOR_SLIPS) / (expected + _PRIOR_SLIPS) * (1 - np.eye(width)))


def _with_conflicts(
    issues: LabelIssues, codes: Array, labels: Int64s, duplicates: Int64s
) -> LabelIssues:
    """Among duplicates, the commonest label stands, and of two as common, the less doubted."""
    groups = np.unique(duplicates, return_inverse=True)[1]
    _, pairs, votes = np.unique(
        groups * (labels.max() + 1) + labels, return_inverse=True, return_counts=True
    )
    order = np.lexsort((issues.scores, -votes[pairs], groups))
    best = order[np.searchsorted(groups[order], groups)]
    outvoted = labels != labels[best]
    suggested = issues.suggested.copy()
    suggested[outvoted] = codes[best[outvoted]]
    conflicting = np.isin(groups, groups[outvoted])
    return replace(
        issues, suggested=suggested, flagged=issues.flagged | outvoted, conflicting=conflicting
    )
