"""Undo what a model has memorised of rows whose labels were only guesses.

A linear model on words can fit any label that it is given. A row that was trained on under a
guessed label therefore comes back with that label, and with a confidence that nothing supports.
The remedy is to move the weights of the row's rarest terms, which new rows seldom have, until the
row scores what a model that never saw it gives.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tamis.features.documents import Documents, split_into_chunks, take_documents
from tamis.features.terms import extract_terms
from tamis.model.linear import FieldWeights, LinearModel
from tamis.model.training.views import View, concat_views
from tamis.native.arrays import Array, Bools, Float32s
from tamis.native.sparse import CSRMatrix, vstack

if TYPE_CHECKING:
    from tamis.model.training.learners import Fit

# A term's weight may move in proportion to its document frequency to the power of minus this.
_RARITY = 4
# Keeps a row that has only common terms from moving those.
_RIDGE = 0.003
_STEPS = 12


def without_provisional(
    fit: "Fit", documents: Documents, provisional: Bools, threads: int | None
) -> "Fit":
    """The fit whose rows with a provisional label score as they did when they were held out."""
    model, among = fit.model, provisional[fit.plan.held_out]
    if not (isinstance(model, LinearModel) and among.any()):
        return fit
    rows = fit.plan.held_out[among]
    residuals = fit.logits[among] - model.logits(take_documents(documents, rows), threads)
    return replace(fit, model=_corrected(model, documents, rows, residuals))


def _corrected(
    model: LinearModel, documents: Documents, rows: Array, residuals: Float32s
) -> LinearModel:
    """The model with `residuals` added to the log-odds of these `rows` of its training data."""

    def view(part: FieldWeights) -> View:
        pieces = (piece[part.field.column] for piece in split_into_chunks(documents))
        terms = (extract_terms(texts, part.field.kind, model.settings) for texts in pieces)
        values = [
            part.vocabulary.transform(one, model.settings.values).drop_gaps() for one in terms
        ]
        return View(vstack(values), len(part.weights))

    matrix, width = concat_views([view(part) for part in model.fields])
    frequencies = np.bincount(matrix.columns, minlength=width)
    correction = rare_term_correction(matrix.take(rows), frequencies, residuals)
    tables = np.split(correction, np.cumsum([len(part.weights) for part in model.fields])[:-1])
    pairs = zip(model.fields, tables, strict=True)
    return replace(model, fields=tuple(replace(p, weights=p.weights + t) for p, t in pairs))


def rare_term_correction(rows: CSRMatrix, frequencies: Array, residuals: Float32s) -> Float32s:
    """Weights (terms, outputs) that add `residuals` (rows, outputs) to the scores of `rows`.

    This is ridge regression in which a weight's prior variance falls steeply with its term's
    document frequency. Its dual is solved by preconditioned conjugate gradients.
    """
    rarest = frequencies[frequencies > 0].min(initial=frequencies.max(initial=1))
    variances = (rarest / np.maximum(frequencies, rarest)).astype(np.float32)[:, None] ** _RARITY
    columns = rows.transpose(frequencies.size)
    diagonal: Array = rows._replace(values=rows.values**2).matmul(variances) + np.float32(_RIDGE)

    duals = np.zeros_like(residuals)
    left: Array = residuals.copy()
    direction: Array = left / diagonal
    size = _dots(left, direction)
    for _ in range(_STEPS):
        effect = rows.matmul(variances * columns.matmul(direction)) + np.float32(_RIDGE) * direction
        step = size / _dots(direction, effect)
        duals += step * direction
        left -= step * effect
        scaled = left / diagonal
        previous, size = size, _dots(left, scaled)
        direction = scaled + size / previous * direction
    return np.asarray(variances * columns.matmul(duals))


def _dots(first: Array, second: Array) -> Float32s:
    """One for each output. None is 0, so that an output that is solved stays as it is."""
    sums = np.einsum("nk,nk->k", first, second, dtype=np.float64)
    return np.asarray(sums + 1e-20, np.float32)
