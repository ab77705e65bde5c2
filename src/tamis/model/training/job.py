"""The contract between `fit_model` and a learner."""

from dataclasses import dataclass

import numpy as np

from tamis.errors import TamisError
from tamis.features.documents import Documents, count_documents
from tamis.model.targets import Targets, row_weights


@dataclass(frozen=True)
class DevSet:
    """Labelled rows that training is monitored on, and does not learn from."""

    documents: Documents
    targets: Targets
    """Numbered as the training labels are, with any other classes after them."""
    stops: bool = True
    """False if these rows will also give a reported score, and so must not steer training."""


def make_dev_set(documents: Documents, labels: Targets, training: Targets) -> DevSet:
    """Return a dev set whose classes are numbered as the `training` labels are."""
    row_weights(None, count_documents(documents), len(labels.codes))
    known = {label: number for number, label in enumerate(training.classes.tolist())}
    numbers = np.array([known.get(label, -1) for label in labels.classes.tolist()])
    if labels.multi_label != training.multi_label or (numbers < 0).all():
        raise TamisError("The dev labels are not like the training labels. Give the same classes.")
    return DevSet(documents, labels.renumber(numbers, training.classes))
