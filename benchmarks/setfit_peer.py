"""SetFit with its documented defaults, on the encoder that tamis uses."""

import contextlib
import sys
import tempfile
import time

import datasets
import numpy as np
import setfit

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def setfit_run(train: tuple, test: tuple, seed: int, most_steps: int | None) -> tuple[float, float]:
    """Its accuracy, and the seconds that it took to train."""
    classes, codes = np.unique(train[1], return_inverse=True)
    model = setfit.SetFitModel.from_pretrained(ENCODER)
    rows = datasets.Dataset.from_dict({"text": list(train[0]), "label": codes})
    # Its one epoch takes every pair of rows from different classes, and as many from one class.
    steps = (codes[:, None] != codes).sum() / 16
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        arguments = setfit.TrainingArguments(
            output_dir=scratch,
            seed=seed,
            max_steps=most_steps if most_steps and steps > most_steps else -1,
            save_strategy="no",
            show_progress_bar=False,
            report_to="none",
        )
        trainer, start = setfit.Trainer(model, arguments, rows), time.perf_counter()
        trainer.train()
    seconds = time.perf_counter() - start
    answers = classes[model.predict(list(test[0]), as_numpy=True)]
    return float(np.mean(answers == np.array(test[1]))), seconds
