"""How much a side field, such as a category or a URL, counts beside the text.

Two texts share few terms, but many rows share a category. At equal weight, the chance differences
between categories in a few labels would therefore drown the text. So a side field gains weight as
far as the labels are shown to depend on it, and yields as far as they are shown to depend on the
text. Without such evidence it counts only if its rows are seldom alike and the labels are many.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tamis.features.settings import Field
from tamis.model.targets import Targets
from tamis.native.arrays import Int64s
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix

# Dependence counts as evidence from this many standard errors on.
_CHANCE = 1.0
# The weight that each further standard error earns, times the spread of the field's cosines.
_GAIN = 0.015
# A field's weight without evidence is halved at this cosine of its rows, and at this many labels.
_HALFWAY_LIKENESS, _HALFWAY_ROWS = 0.13, 150
# With this many labels, chance differences are too small to matter, and all fields weigh the same.
_AMPLE_ROWS = 10_000
_FEWEST_ROWS, _MOST_COMPARED = 4, 256
_LEAST_SPREAD, _MOST_ALIGNMENT = 1e-3, 0.9


class _Evidence(NamedTuple):
    likeness: float
    """The mean cosine of two different rows."""
    spread: float
    """The standard deviation of that cosine."""
    dependence: float
    """How much more alike the rows of one class are than others, in standard errors."""


def field_weights(
    fields: Mapping[Field, CSRMatrix], labelled: Int64s, targets: Targets
) -> dict[Field, float]:
    """Side fields are categories, URLs, users' features, and texts of a word or two that stand
    beside longer ones. The others weigh 1."""
    short = {field.column for field in fields if field.kind == "edges"}
    columns = {field.column for field in fields if field.kind == "text"}
    main = columns - short or columns
    sides = [f for f in fields if f.kind not in ("text", "edges") or f.column not in main]
    texts = [rows for field, rows in fields.items() if field not in sides]
    weights = side_weights([fields[field] for field in sides], texts, labelled, targets)
    return dict.fromkeys(fields, 1.0) | dict(zip(sides, weights, strict=True))


def side_weights(
    sides: Sequence[CSRMatrix], texts: Sequence[CSRMatrix], labelled: Int64s, targets: Targets
) -> list[float]:
    """The variance that each side field's weights are allowed: above 0, and at most a text's 1.

    Rows have unit length or are empty, and `targets` belong to the `labelled` ones.
    """
    count = labelled.size
    if not sides or not _FEWEST_ROWS <= count < _AMPLE_ROWS:
        return [1.0] * len(sides)
    in_text = [_evidence(rows.take(labelled), targets) for rows in texts]
    if in_text and all(one.spread == _LEAST_SPREAD for one in in_text):
        # No two texts are more alike than any others, so there is nothing to drown.
        return [1.0] * len(sides)
    text_lead = max([_CHANCE, *(one.dependence for one in in_text)]) / _CHANCE
    least = (count / _AMPLE_ROWS) ** 2
    found = [_evidence(rows.take(labelled), targets) for rows in sides]
    weights = [(_prior(one, count) + _earned(one, count)) / text_lead for one in found]
    return [min(least + weight, 1.0) for weight in weights]


def _prior(evidence: _Evidence, count: int) -> float:
    """With many labels it grows in proportion to them, as the text's dependence does."""
    likeness = max(evidence.likeness, evidence.spread) / _HALFWAY_LIKENESS
    size = count / _HALFWAY_ROWS
    return size**2 / (1 + size) / (1 + likeness**4)


def _earned(evidence: _Evidence, count: int) -> float:
    """Alignment is the correlation, over pairs of rows, of their cosine with their having the same
    label. As it nears 1, the field leaves little for the text to explain."""
    excess = max(evidence.dependence - _CHANCE, 0)
    alignment = min(excess * math.sqrt(2) / count, _MOST_ALIGNMENT)
    return _GAIN * excess / evidence.spread / (1 - alignment) ** 3


def _evidence(rows: CSRMatrix, targets: Targets) -> _Evidence:
    """Dependence is the Hilbert-Schmidt independence criterion with linear kernels: the sum, over
    pairs of different rows, of their centred cosine times the product of their centred labels."""
    count, width = rows.height, int(rows.columns.max(initial=0)) + 1
    pairs = count * (count - 1)
    squares = np.bincount(rows.row_indices(), np.square(rows.values), count)
    totals = np.bincount(rows.columns, rows.values)
    likeness = float(np.square(totals).sum() - squares.sum()) / pairs
    criterion = variance = 0.0
    for first in range(0, targets.output_classes.size, LANES):
        labels = targets.indicators(targets.output_classes[first : first + LANES])
        centred = np.zeros((count, LANES), np.float32)
        centred[:, : labels.shape[1]] = labels - labels.mean(axis=0)
        sums = rows.column_sums(centred, width, binary=False)
        with_itself = (squares - likeness) * np.square(centred).sum(axis=1)
        criterion += float(np.square(sums).sum(dtype=float) - with_itself.sum())
        # Classes that need several runs of lanes are too many for their covariances to matter.
        covariances = np.einsum("ij,ik->jk", centred, centred) / count
        variance += float(np.square(covariances).sum())
    spread = _spread(rows)
    standard_error = spread * math.sqrt(2 * pairs * variance)
    return _Evidence(likeness, spread, criterion / standard_error if variance else 0.0)


def _spread(rows: CSRMatrix) -> float:
    """From a sample, and with each row's own mean cosine taken out (U-centring)."""
    count = min(rows.height, _MOST_COMPARED)
    some = rows.take(np.linspace(0, rows.height - 1, count).astype(np.int64))
    used, columns = np.unique(some.columns, return_inverse=True)
    some = some._replace(columns=columns.astype(np.int32))
    picks = (np.eye(count, LANES, -first, np.float32) for first in range(0, count, LANES))
    blocks = [some.matmul(some.column_sums(pick, used.size, binary=False)) for pick in picks]
    cosines = np.hstack(blocks, dtype=float)[:, :count]
    np.fill_diagonal(cosines, 0)
    own = cosines.sum(axis=1) / (count - 2)
    centred = cosines - own - own[:, None] + own.sum() / (count - 1)
    np.fill_diagonal(centred, 0)
    spread = np.sqrt(np.square(centred).sum() / (count * (count - 3)))
    return max(float(spread), _LEAST_SPREAD)
