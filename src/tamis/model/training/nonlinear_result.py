"""Wrap a non-linear head and its calibration as the result of a learner."""

import numpy as np

from tamis.model.nonlinear import Head, NonlinearModel
from tamis.model.training.blend import Blend
from tamis.model.training.job import LearnerResult
from tamis.model.training.preparation import PreparedJob
from tamis.native.arrays import Float32s


def nonlinear_result(
    prepared: PreparedJob, head: Head, blend: Blend, biases: Float32s | None = None
) -> LearnerResult:
    """Return the model whose log-odds are the head's scores plus `biases`, scaled by `blend`."""
    (scale,) = blend.member_weights
    if biases is None:
        biases = np.zeros_like(blend.offsets)
    layout = prepared.views.layout
    model = NonlinearModel(
        settings=layout.settings,
        fields=layout.fields,
        biases=scale * biases + blend.offsets,
        priors=blend.priors,
        head=head,
        exclusive=prepared.task.targets.is_multiclass,
        scale=float(scale),
    )
    return prepared.result(model, blend)
