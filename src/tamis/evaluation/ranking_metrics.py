"""How well scores put the relevant rows first. Rows with equal scores are read in random order."""

import numpy as np

from tamis.native.arrays import Bools, Float64s


def found_by_reading(scores: Float64s, relevant: Bools) -> tuple[Float64s, Float64s]:
    """Rows read and relevant rows found, from none on, after each distinct score from the top."""
    order = np.argsort(-scores)
    ends = np.append(np.diff(scores[order]).nonzero()[0], scores.size - 1)
    return np.append(0.0, ends + 1), np.append(0.0, relevant[order].cumsum()[ends])


def roc_curve(scores: Float64s, relevant: Bools) -> tuple[Float64s, Float64s]:
    """The shares of the other rows and of the relevant ones that are above each threshold."""
    read, found = found_by_reading(scores, relevant)
    return (read - found) / (read[-1] - found[-1]), found / found[-1]


def precision_recall_curve(scores: Float64s, relevant: Bools) -> tuple[Float64s, Float64s]:
    """Recall and precision at each threshold."""
    read, found = found_by_reading(scores, relevant)
    return found[1:] / found[-1], found[1:] / read[1:]


def gain_curve(scores: Float64s, relevant: Bools) -> tuple[Float64s, Float64s]:
    """The share of all rows that is read, and the share of the relevant ones that it catches."""
    read, found = found_by_reading(scores, relevant)
    return read / read[-1], found / found[-1]


def roc_auc(scores: Float64s, relevant: Bools) -> float:
    """The chance that a relevant row outscores another, with a tie counted as half."""
    false, true = roc_curve(scores, relevant)
    return float(np.trapezoid(true, false))


def average_precision(scores: Float64s, relevant: Bools) -> float:
    """The area under the precision-recall curve, in steps."""
    recall, precision = precision_recall_curve(scores, relevant)
    return float((np.diff(recall, prepend=0) * precision).sum())


def recall_at_share(scores: Float64s, relevant: Bools, share: float) -> float:
    return float(np.interp(share, *gain_curve(scores, relevant)))
