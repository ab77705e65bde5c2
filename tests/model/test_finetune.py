"""The finetune preset, with the real MiniLM and, where any network will do, a slice of it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest

import tamis
from tamis import Classifier, TamisError
from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import find_files

if not (find_spec("transformers") or os.environ.get("CI")):
    pytest.skip("needs the finetune extra", allow_module_level=True)

import torch
import transformers

from tamis.encoders import checkpoints, finetune
from tamis.encoders.network import Network
from tamis.model.classifier import fitted_model

NOUNS = ["dog", "cat", "king", "queen", "farmer", "doctor", "horse", "thief", "sailor", "judge"]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAMIS_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """MiniLM's first layer, as a folder."""
    folder, files = tmp_path_factory.mktemp("small"), find_files(None, to_tune=True)
    source = files.contents["config.json"].parent
    transformers.AutoModel.from_pretrained(source, num_hidden_layers=1).save_pretrained(folder)
    shutil.copy(source / "tokenizer.json", folder)
    return folder


@pytest.fixture(scope="module")
def few(examples):
    frame = pl.read_csv(examples / "tickets.csv").select(text="message", label="topic")
    return frame.group_by("label", maintain_order=True).head(8)


def word_order(count, seed):
    """Whether "not" comes early or late, which neither word pairs nor their mean meaning show."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    rows = [rng.choice(NOUNS, 8).tolist() for _ in labels]
    for row, label in zip(rows, labels, strict=True):
        row[rng.integers(1, 4) + 3 * label] = "not"
    return [" ".join(row) for row in rows], labels


def test_minilm_learns_what_its_frozen_vectors_do_not_show(folder):
    train, test = word_order(300, 0), word_order(200, 1)
    frozen = Classifier("semantic").fit(*train).score(*test)
    model = Classifier("finetune", epochs=4).fit(*train)
    assert model.score(*test) > max(0.93, frozen + 0.05)

    model.save("tuned.tamis")
    script = (
        "import sys, json; sys.modules.update(torch=None, transformers=None, huggingface_hub=None);"
        "import tamis; model = tamis.load('tuned.tamis');"
        "print(model.predict_proba(json.load(sys.stdin)).tolist())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps(test[0][:20]),
        env=os.environ | {"TAMIS_CACHE_MB": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == pytest.approx(model.predict_proba(test[0])[:20], abs=1e-3)


@pytest.mark.parametrize("family", ["bert", "distilbert", "xlm-roberta", "camembert", "albert"])
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_the_exported_encoder_gives_the_layer_what_pytorch_did(family, pooling, small, folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=30522, **sizes)
    config.initializer_range, config.intermediate_size, config.hidden_dim = 0.1, 64, 64
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    shutil.copy(small / "tokenizer.json", folder)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode": pooling}))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 12}')
    encoder = open_encoder(find_files(folder))
    network, texts = Network(encoder, 1, 64).eval(), ["hello", "my card", " ".join(NOUNS * 2)]
    with torch.no_grad():
        network.layer.weight.copy_(torch.eye(64)), network.layer.bias.zero_()
        theirs = network([[windows] for windows in encoder.windows(texts)]).numpy()
    ours = open_encoder(network.export()).embed(texts, 1)
    assert (ours * theirs).sum(axis=1) / np.linalg.norm(theirs, axis=1) == pytest.approx(
        1, abs=0.01
    )


def test_an_interrupted_run_goes_on_to_the_same_model(small, few, checked, monkeypatch, caplog):
    def train(progress):
        options = {"preset": "finetune", "encoder": small, "epochs": 3, "batch_size": 8}
        return tamis.train(few, score=False, progress=progress, **options).model

    def interrupt(task, share):
        if task == "Fine-tuning" and share > 0.3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setenv("TAMIS_CACHE_MB", "0")
        whole = train(lambda *_: None)
    monkeypatch.setattr(finetune, "_SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        train(interrupt)
    shares = []
    resumed = train(lambda task, share: task == "Fine-tuning" and shares.append(share))
    assert shares[0] > 0
    assert "Resuming at step" in caplog.text
    assert resumed.history_ == whole.history_
    assert fitted_model(resumed).logits(checked[0]) == pytest.approx(
        fitted_model(whole).logits(checked[0]), abs=1e-4
    )


def test_checkpoints_stay_under_the_cap_and_a_damaged_one_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setenv("TAMIS_CACHE_MB", "1")
    for key in "abc":
        checkpoints.save(key, {"weights": torch.zeros(100_000)})
    assert [checkpoints.restore(key) is not None for key in "abc"] == [False, True, True]
    (tmp_path / "cache/finetune/c.pt").write_bytes(b"PK\x03\x04 cut short")
    assert checkpoints.restore("c") is None


def test_it_stops_early_and_keeps_the_best_network(small):
    texts, labels = word_order(200, 0)
    model = Classifier("finetune", encoder=small, epochs=30, learning_rate=0.002)
    history = model.fit(texts, labels, dev=(texts, 1 - labels)).history_
    assert len(history) < 2 * 30
    assert history[-1].dev_loss > min(check.dev_loss for check in history)


def test_class_weights_move_answers_and_leave_probabilities_true(small, noisy):
    train, (texts, _) = noisy(400, 0.2), noisy(400, 0.2, seed=1)
    plain, weighted = (
        Classifier("finetune", encoder=small, epochs=1, class_weight=weights).fit(*train)
        for weights in (None, {"rare": 6})
    )
    assert (weighted.predict(texts) == "rare").mean() > (
        plain.predict(texts) == "rare"
    ).mean() + 0.1
    assert weighted.predict_proba(texts)[:, 0].mean() == pytest.approx(0.2, abs=0.06)
    assert weighted.history_[0].dev_loss != plain.history_[0].dev_loss


def test_several_fields_and_labels_with_empty_and_long_texts(small, few):
    frame = few.with_columns(title=pl.Series(["", "help " * 1200, *["hello"] * (few.height - 2)]))
    labels = [[label, "pin"] if "pin" in label else [label] for label in few["label"]]
    model = Classifier("finetune", encoder=small, epochs=1, text=["title", "text"])
    new = pl.DataFrame({"title": [""], "text": ["how do I change my pin?"]})
    assert model.fit(frame.drop("label"), labels).predict(new) == [["change_pin", "pin"]]


def test_it_works_in_the_commands(small, few, command):
    few.write_csv("few.csv")
    few.with_columns(few["label"].scatter(0, few["label"][-1])).write_csv("wrong.csv")
    options = "--encoder", small, "--epochs", 1, "--json"
    tuned = "--preset", "finetune", *options
    assert command("train", "few.csv", "-o", "m.tamis", *tuned).json["accuracy"] > 0.6
    explained = command("explain", "m.tamis", "hello, may I change my pin", "--json").json
    assert {one["term"] for one in explained["classes"][0]["terms"][:2]} == {"change", "pin"}
    assert command("audit", "wrong.csv", "-o", "ranked.csv", "--folds", 3, *tuned).status == 0
    assert 0 in pl.read_csv("ranked.csv")["row"][:3]
    learners = "--learners", "nb,semantic:minilm,finetune", "--folds", 2
    results = command("compare", "few.csv", *learners, *options).json["results"]
    assert [one["learner"] for one in results] == ["nb", "semantic:minilm", "finetune"]
    assert results[2]["accuracy"] > 0.5
    points = command("curve", "few.csv", "--values", "16,all", "--holdout", 0.25, *tuned).json
    assert points["points"][1]["test"] > points["points"][0]["test"]


def test_what_cannot_be_fine_tuned_is_refused(small, few, tmp_path, monkeypatch):
    def fit(**options):
        Classifier("finetune", **options).fit(few["text"], few["label"])

    for name, path in find_files(None).contents.items():
        (tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "export" / name)
    with pytest.raises(TamisError, match="exported from"):
        fit(encoder=tmp_path / "export")
    with pytest.raises(TamisError, match="smaller --learning-rate"):
        fit(encoder=small, learning_rate=1e30)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(TamisError, match="finetune extra"):
        fit()
