"""Probabilities as weighted copies of rows, so that any learner can train on them."""

import numpy as np

from tamis.features.counts import Corpus
from tamis.model.classifier import Classifier
from tamis.model.decision import Decision
from tamis.model.fitting import fit_counted
from tamis.model.targets import Targets
from tamis.native.arrays import Float64s, Int64s

_LEAST_SHARE = 0.1
# A class of several is in the first copy from the first probability, and in both from the second.
_LEVELS = (0.25, 0.75)


def fit_on_shares(model: Classifier, corpus: Corpus, shares: Float64s, decision: Decision) -> None:
    """Fit on `shares`, which is (rows, the classes of `decision`). Calibration follows them too."""
    rows, targets, weights = _weighted_copies(shares, decision)
    fit_counted(model, corpus.take(rows), targets, weights)


def _weighted_copies(shares: Float64s, decision: Decision) -> tuple[Int64s, Targets, Float64s]:
    """The row that each copy is of, its label and its weight. A row's weights add up to 1."""
    if decision.multi_label:
        loose, strict = (shares >= level for level in _LEVELS)
        doubtful = (loose != strict).any(axis=1)
        rows = np.append(np.arange(len(shares)), doubtful.nonzero()[0])
        codes, weights = np.vstack([loose, strict[doubtful]]), np.where(doubtful[rows], 0.5, 1)
    else:
        # A rare class may never be likely. It is kept where it is far likelier than usual.
        least = np.minimum(_LEAST_SHARE, 2 * shares.mean(axis=0)).clip(max=shares.max(axis=0))
        kept = ((shares >= least) & (shares > 0)) | (shares == shares.max(axis=1, keepdims=True))
        rows, codes = kept.nonzero()
        weights = shares[kept] / np.bincount(rows, shares[kept])[rows]
    return rows, Targets(decision.classes, decision.form, codes), weights
