"""Class weights for learners that minimise log loss, and the bias shift that undoes them.

Weighting a class in the loss raises its log-odds by the log of the weight. Subtracting that from
its bias keeps probabilities true to the data. The decision rule then applies the weights.
"""

import numpy as np

from tamis.model.targets import Targets
from tamis.native.arrays import Float32s, Float64s

_MIN_CLASS_WEIGHT = 1e-6


def class_factors(targets: Targets, weights: Float32s, class_weights: Float64s | None) -> Float32s:
    """Scale class weights so that rows still average 1. Multi-label losses are not weighted."""
    if class_weights is None or targets.multi_label:
        return np.ones(targets.classes.size, np.float32)
    factors = np.maximum(class_weights / class_weights.max(), _MIN_CLASS_WEIGHT)
    return np.asarray(factors / np.average(factors[targets.codes], weights=weights), np.float32)


def bias_shift(targets: Targets, factors: Float32s | Float64s) -> Float32s:
    """Return what weighting the classes by `factors` adds to each output's log-odds."""
    logs: Float32s = np.log(factors).astype(np.float32)
    return np.asarray(np.diff(logs) if targets.is_binary else logs)
