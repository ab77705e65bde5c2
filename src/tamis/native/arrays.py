"""Names for array types. A kernel's compiled signature is read from them."""

from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np

# Not NumPy's `NDArray`, whose arguments are laid out differently from one version to the next.
_Item = TypeVar("_Item", bound=np.generic)
_Of: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[_Item]]

Bytes: TypeAlias = _Of[np.uint8]
Bools: TypeAlias = _Of[np.bool_]
Int32s: TypeAlias = _Of[np.int32]
Int64s: TypeAlias = _Of[np.int64]
UInt64s: TypeAlias = _Of[np.uint64]
Float32s: TypeAlias = _Of[np.float32]
Float64s: TypeAlias = _Of[np.float64]
Array: TypeAlias = _Of[Any]

_T = TypeVar("_T")
Out: TypeAlias = Annotated[_T, "out"]
"""An array that the kernel writes to. All others are read-only."""
Matrix: TypeAlias = Annotated[_T, "grid"]
"""An array of two dimensions. All others have one."""


def offsets_from_lengths(lengths: Array) -> Int64s:
    """Where each of several consecutive runs starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def rank_within_groups(scores: Float64s, codes: Int64s) -> Int64s:
    """Each row's place, from the highest score down, among the rows with its code."""
    sizes, ranks = np.bincount(codes), np.empty(codes.size, np.int64)
    ranks[np.lexsort((-scores, codes))] = np.arange(codes.size) - offsets_from_lengths(sizes)[
        :-1
    ].repeat(sizes)
    return ranks


def normalise_rows(table: Array, least: float = 1e-12) -> Float32s:
    """Each row divided by its length, or by `least` if it is shorter."""
    lengths = np.maximum(np.linalg.norm(table, axis=1, keepdims=True), least)
    return np.asarray(table / lengths, np.float32)


def softmax(logits: Array) -> Float64s:
    """Rows of probabilities that sum to 1."""
    shares: Float64s = logits.astype(np.float64)
    shares -= shares.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
