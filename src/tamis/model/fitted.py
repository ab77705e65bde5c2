"""`FittedModel`: the result of training, and all that prediction needs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.features.documents import Documents, count_documents
from tamis.features.settings import Field
from tamis.model.config import ModelConfig
from tamis.model.decision import Decision
from tamis.model.featurize import read_documents
from tamis.model.scorer import Scorer
from tamis.model.targets import LabelSource
from tamis.native.arrays import Array, Float32s, Float64s, UInt64s

if TYPE_CHECKING:
    from tamis.learners.optimisers import Checkpoint


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A trained model. `Classifier` is its public face."""

    config: ModelConfig
    scorer: Scorer
    """Turns documents into log-odds."""
    decision: Decision
    """Turns log-odds into probabilities and labels."""
    fingerprints: UInt64s
    """A hash of each distinct training row, in ascending order."""
    calibrated: bool
    """False if there were too few labels to fit the blend on, or none."""
    label_source: LabelSource = field(default_factory=LabelSource)
    history: list[Checkpoint] = field(default_factory=list)
    """The progress of training, for learners that work in steps."""

    @property
    def name(self) -> str:
        """The name of the learner, or else of the preset."""
        return self.config.name

    @property
    def threads(self) -> int | None:
        """The limit on threads, or None for all cores."""
        return self.config.threads

    @property
    def classes(self) -> Array:
        """The labels, sorted."""
        return self.decision.classes

    @cached_property
    def fields(self) -> list[Field]:
        """The columns that the model reads, and what it reads each as."""
        return [part.field for part in self.scorer.fields if part.field.is_named]

    def documents(self, X: Any) -> Documents:
        """Return the columns of `X` as the model reads them."""
        return read_documents(self.config, X, self.fields, self.scorer)

    def logits(self, X: Any) -> Float32s:
        """Return the log-odds, (rows, outputs). Two classes have one output, for the second."""
        documents = self.documents(X)
        if not count_documents(documents):
            return np.empty((0, self.scorer.biases.size), np.float32)
        return self.scorer.logits(documents, self.threads)

    def probabilities(self, X: Any) -> Float64s:
        """Return calibrated probabilities, (rows, classes)."""
        return self.decision.probabilities(self.logits(X))

    def with_overrides(
        self, positive: object = None, threshold: float | None = None, threads: int | None = None
    ) -> FittedModel:
        """Return a copy that shares the weights, with the settings that are not None changed."""
        config = self.config if threads is None else self.config.with_params(threads=threads)
        decision = self.decision.with_overrides(positive, threshold)
        return replace(self, config=config, decision=decision)
