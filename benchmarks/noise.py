"""Flip a tenth of the labels, at random or between similar classes."""

import numpy as np
from sets import Split
from sklearn.feature_extraction.text import TfidfVectorizer

SHARE = 0.1


def flipped(split: Split, kind: str, seed: int = 0) -> tuple[list[str], np.ndarray]:
    """New labels, and which rows changed. A similar class is the one with the nearest centroid."""
    classes, codes = np.unique(split.labels, return_inverse=True)
    rng = np.random.default_rng(seed)
    wrong = rng.permutation(codes.size) < SHARE * codes.size
    others = (codes + rng.integers(1, classes.size, codes.size)) % classes.size
    if kind == "similar":
        vectors = TfidfVectorizer(sublinear_tf=True).fit_transform(split.texts)
        centres = np.vstack([vectors[codes == k].mean(axis=0).A for k in range(classes.size)])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        others = (centres @ centres.T - 2 * np.eye(classes.size)).argmax(axis=1)[codes]
    return classes[np.where(wrong, others, codes)].tolist(), wrong
