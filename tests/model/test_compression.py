from pathlib import Path

import numpy as np
import pytest

import tamis
from tamis import TamisError


def test_a_model_is_made_to_fit_and_says_what_that_cost(examples, checked, preset, command):
    said = command(
        "train", examples / "tickets.csv", "-o", "m.tamis", "--max-size", "15kB", "--preset", preset
    )
    assert "That took accuracy from" in said.out
    assert 12_000 < Path("m.tamis").stat().st_size <= 15_000
    assert (tamis.load("m.tamis").predict(checked[0]) == checked[1]).mean() > 0.9


def test_the_file_answers_as_the_model_that_was_scored(examples, checked, folder):
    model = tamis.train(examples / "tickets.csv", "m.tamis", max_size="15kB").model
    assert np.allclose(
        tamis.load("m.tamis").predict_proba(checked[0]), model.predict_proba(checked[0]), atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"preset": "semantic"}, "Only linear"), ({"max_size": "1kB"}, "Give a larger size")],
)
def test_what_cannot_be_made_to_fit_is_refused(examples, folder, options, cause):
    with pytest.raises(TamisError, match=cause):
        tamis.train(examples / "tickets.csv", "m.tamis", **{"max_size": "1MB"} | options)
    assert not list(folder.iterdir())
