"""A preset or a learner that is added to the registry works everywhere, with no other change."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import tamis
from tamis import Classifier
from tamis.model.linear import LinearModel
from tamis.model.presets import REGISTRY, Member, Preset
from tamis.model.training.preparation import plan_job_folds, prepare
from tamis.model.training.task import NO_FOLD


def train_centroids(job):
    """A nearest-centroid learner: each class's weights are the mean of its rows."""
    prepared = prepare(job, plan_job_folds(job), joined=True).resample()
    task, views = prepared.task, prepared.views

    def fit(fold):
        examples = task.examples(fold)
        labels = examples.labels.to_scipy(examples.outputs).toarray()
        sums = examples.rows.to_scipy(examples.width).T @ labels
        return np.asarray(sums / labels.sum(axis=0), np.float32)

    scores = task.held_out_scores(lambda fold, rows: 30 * rows.matmul(fit(fold)))
    blend = prepared.fit_blend([scores], [1.0])
    weights = 30 * blend.member_weights[0] * fit(NO_FOLD)
    fields = views.to_field_weights(views.split_by_view(weights))
    scorer = LinearModel(views.layout.settings, fields, blend.offsets, blend.priors)
    return prepared.result(scorer, blend)


NEW = {
    "preset": Preset(
        name="bayes-blend",
        help="two kinds of naive Bayes",
        option="preset",
        members=(
            Member("nb", "terms", 0.5, smoothing=0.1),
            Member("multinomial", "terms", 0.5, smoothing=0.1),
        ),
    ),
    "learner": Preset(
        name="centroid", help="nearest centroid", learner=f"{__name__}:train_centroids"
    ),
}


@pytest.mark.parametrize("option", NEW)
def test_a_new_entry_trains_saves_and_loads(
    option, monkeypatch, capfd, command, examples, tickets, checked
):
    name = NEW[option].name
    monkeypatch.setitem(REGISTRY, name, NEW[option])
    data = examples / "tickets.csv"
    result = tamis.train(data, **{option: name})
    assert result.to_dict()["learner"] == name
    assert result.accuracy > 0.8
    expected = result.model.predict_proba(checked[0])
    assert not np.allclose(Classifier().fit(*tickets).predict_proba(checked[0]), expected)

    assert command("train", data, f"--{option}", name, "-o", "m.tamis").status == 0
    with pytest.raises(SystemExit):
        command("train", "--help")
    assert name in "".join(capfd.readouterr().out.split())
    loaded = tamis.load("m.tamis")
    assert loaded.get_params()[option] == name
    assert np.array_equal(loaded.predict_proba(checked[0]), expected)
    assert len(loaded.coef_) == len(set(tickets[1]))


def test_a_preset_of_linear_members_needs_only_its_entry(monkeypatch, tickets, checked):
    monkeypatch.setitem(REGISTRY, "quick", replace(REGISTRY["fast"], name="quick"))
    quick, fast = (Classifier(name).fit(*tickets) for name in ("quick", "fast"))
    assert np.array_equal(quick.predict_proba(checked[0]), fast.predict_proba(checked[0]))


def test_the_registry_is_read_without_numpy():
    script = "import sys, tamis.model.presets; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
