"""Train on a teacher's probabilities, as weighted copies of rows that any learner can take."""

from dataclasses import replace

import numpy as np

from tamis.features.counts import Corpus
from tamis.features.documents import Documents, map_chunks, take_documents
from tamis.model.config import ModelConfig
from tamis.model.decision import Decision
from tamis.model.fitted import FittedModel
from tamis.model.linear import FieldWeights, LinearModel, SeenRows
from tamis.model.targets import Targets
from tamis.model.training.fit import fit_model
from tamis.native.arrays import Float32s, Float64s, Int64s

_LEAST_SHARE = 0.1
# A class of several is in the first copy from the first probability, and in both from the second.
_LEVELS = (0.25, 0.75)
_SCALES, _ROWS_COMPARED = np.linspace(1, 0.3, 29, dtype=np.float32), 3_000


def fit_soft_labels(
    config: ModelConfig, corpus: Corpus, shares: Float64s, decision: Decision
) -> FittedModel:
    """Fit on `shares`, which is (rows, the classes of `decision`). Calibration follows them too."""
    rows, targets, weights = _weighted_copies(shares, decision)
    fit = fit_model(config, corpus.take(rows), targets, weights)
    model = fit.model
    assert isinstance(model.scorer, LinearModel)
    if len(fit.logits):
        # The copies lack the unlikely classes, and so overstate how often the student is right.
        # The teacher's own probabilities understate it, since the two make different mistakes.
        held_out, firsts = np.unique(rows[fit.plan.held_out], return_index=True)
        scale, centre = _tempering(fit.logits[firsts], shares[held_out], model.decision)
        model = replace(model, scorer=_scaled(model.scorer, np.sqrt(scale), centre))
    return replace(model, decision=replace(decision, slopes=model.decision.slopes))


def calibrate_on_training_rows(
    model: FittedModel, documents: Documents, shares: Float64s
) -> FittedModel:
    """Make a model no surer of the rows that it was fitted on than their `shares` are.

    Its calibration comes from held-out rows, and rows that it has seen score more extremely.
    """
    student = model.scorer
    assert isinstance(student, LinearModel)
    step = len(shares) // _ROWS_COMPARED + 1
    logits = student.logits(
        take_documents(documents, np.arange(0, len(shares), step)), model.threads
    )
    scale, centre = _tempering(logits, shares[::step], model.decision)
    if scale < 1:
        keys = np.unique(map_chunks(student.keys, documents, model.threads))
        return replace(model, scorer=replace(student, seen=SeenRows(keys, centre, float(scale))))
    return model


def _tempering(
    logits: Float32s, shares: Float64s, decision: Decision
) -> tuple[np.float32, Float32s]:
    """A factor on `logits`, and the point to scale them about, under which their answers are on
    average as sure as `shares` say that they should be."""
    # A softmax keeps its answers when scaled about 0. A sigmoid's 0 says nothing of a rare class.
    is_softmax = logits.shape[1] > 1 and not decision.multi_label
    centre = logits.mean(axis=0) * np.float32(not is_softmax)
    chosen = decision.choose(logits)
    wanted = decision.confidence(shares, chosen).mean()

    def gap(scale: np.float32) -> float:
        found = decision.probabilities(centre + scale * (logits - centre))
        return float(abs(decision.confidence(found, chosen).mean() - wanted))

    return np.float32(min(_SCALES, key=gap)), centre


def _scaled(model: LinearModel, scale: np.float32, centre: Float32s) -> LinearModel:
    """The model whose log-odds lie `scale` times as far from `centre`."""

    def field(part: FieldWeights) -> FieldWeights:
        spelling = part.spelling and replace(part.spelling, weights=scale * part.spelling.weights)
        return replace(part, weights=scale * part.weights, spelling=spelling)

    biases = centre + scale * (model.biases - centre)
    return replace(model, fields=tuple(map(field, model.fields)), biases=biases)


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
