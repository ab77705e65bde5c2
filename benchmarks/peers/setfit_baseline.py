"""SetFit with its documented defaults, on the encoder that tamis uses."""

import contextlib
import sys
import tempfile

import numpy as np

from benchmarks.common.datasets import Split
from benchmarks.common.timing import time_call
from benchmarks.peers.baselines import MINILM

BATCH_SIZE = 16


def run_setfit(train: Split, test: Split, seed: int, max_steps: int) -> tuple[float, float]:
    """Return SetFit's accuracy and its seconds to train. With `max_steps` 0 there is no limit."""
    import datasets
    import setfit

    classes, codes = np.unique(train.labels, return_inverse=True)
    model = setfit.SetFitModel.from_pretrained(MINILM)
    rows = datasets.Dataset.from_dict({"text": train.texts, "label": codes})
    # An epoch has every pair of rows from different classes, and as many pairs from one class.
    epoch_steps = (codes[:, None] != codes).sum() / BATCH_SIZE
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        arguments = setfit.TrainingArguments(
            output_dir=scratch,
            seed=seed,
            max_steps=max_steps if 0 < max_steps < epoch_steps else -1,
            save_strategy="no",
            show_progress_bar=False,
            report_to="none",
        )
        seconds = time_call(setfit.Trainer(model, arguments, rows).train)
    predictions = classes[model.predict(test.texts, as_numpy=True)]
    return float(np.mean(predictions == np.array(test.labels))), seconds
