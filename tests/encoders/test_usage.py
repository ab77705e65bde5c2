"""An encoder's settings, as sentence-transformers reads them, on a small random BERT."""

import json
from dataclasses import replace

import numpy as np
import pytest

import tamis
from tamis import TamisError
from tamis.encoders.config import Usage
from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import EncoderFiles, EncoderIdentity, find_files, find_pinned_files
from tamis.model.classifier import fitted_model

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] about : my card is late Card where"
TEXT, PROMPT = "my Card is late", "about : "
MODES = "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
MODULES = [{"type": f"sentence_transformers.models.{kind}"} for kind in ("Transformer", "Pooling")]


@pytest.fixture
def bert(tmp_path):
    """A function that writes files of settings, and gives the folder and the network."""
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=13,
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
    )
    network = transformers.BertModel(config).eval()
    network.save_pretrained(tmp_path)
    vocabulary = {word: number for number, word in enumerate(WORDS.split())}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(tmp_path)
    (tmp_path / "1_Pooling").mkdir()

    def write(pooling=None, module=None, prompts=None, tokenizer=None):
        files = {
            "modules.json": MODULES,
            "1_Pooling/config.json": pooling or {"pooling_mode": "mean"},
            "sentence_bert_config.json": module or {},
            "config_sentence_transformers.json": prompts or {},
            "tokenizer_config.json": tokenizer or {},
        }
        for name, settings in files.items():
            (tmp_path / name).write_text(json.dumps(settings))
        return tmp_path, network

    return write


def states_of(network, text):
    ids = [WORDS.split().index(word) for word in f"[CLS] {text} [SEP]".split()]
    return network(torch.tensor([ids]))[0][0].detach().numpy()


def pooled(states, modes, skipped=0):
    kept, places = states[skipped:], np.arange(1, len(states) + 1)[skipped:]
    each = {
        "cls": kept[0],
        "max": kept.max(axis=0),
        "mean": kept.mean(axis=0),
        "mean_sqrt_len_tokens": kept.sum(axis=0) / len(kept) ** 0.5,
        "weightedmean": np.average(kept, axis=0, weights=places),
        "lasttoken": kept[-1],
    }
    return np.concatenate([each[mode] for mode in modes])


def near(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=2e-3)


def prompted(**more):
    return {"prompts": {"p": PROMPT}, "default_prompt_name": "p", **more}


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("modes", [*((mode,) for mode in MODES), MODES[::-1]], ids="+".join)
def test_each_pooling_is_the_same_frozen_and_in_fine_tuning(bert, modes, include_prompt):
    from tamis.encoders.network import Network

    folder, network = bert(
        {"pooling_mode": modes, "include_prompt": include_prompt}, {}, prompted()
    )
    expected = pooled(states_of(network, PROMPT + TEXT), modes, 0 if include_prompt else 3)
    assert tamis.embed([TEXT], folder)[0] == near(expected)
    encoder = open_encoder(find_files(folder))
    tuned = Network(encoder, 1, 2).eval()
    windows = [one for (one,) in encoder.windows([TEXT, f"where is {TEXT}"])]
    assert tuned._embed_windows(windows)[0].detach().numpy() == near(expected)
    assert open_encoder(tuned.export()).usage == encoder.usage


def test_the_flags_of_older_files_are_joined_in_a_fixed_order(bert):
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    folder, network = bert(flags | {"pooling_mode_max_tokens": False})
    assert tamis.embed([TEXT], folder)[0] == near(pooled(states_of(network, TEXT), ["cls", "mean"]))


def test_without_a_prompt_the_first_token_is_always_pooled(bert):
    folder, network = bert({"pooling_mode": "mean", "include_prompt": False})
    assert tamis.embed([TEXT], folder)[0] == near(pooled(states_of(network, TEXT), ["mean"]))


@pytest.mark.parametrize("file", ["module", "tokenizer"])
def test_do_lower_case(bert, file):
    folder, network = bert(**{file: {"do_lower_case": True}})
    assert tamis.embed([TEXT], folder)[0] == near(states_of(network, TEXT.lower()).mean(axis=0))


def test_truncate_dim(bert):
    folder, network = bert(prompts={"truncate_dim": 16})
    assert tamis.embed([TEXT], folder)[0] == near(states_of(network, TEXT).mean(axis=0)[:16])


@pytest.mark.parametrize(
    ("module", "limit", "window"),
    [({}, 64, 64), ({"max_seq_length": 128}, 512, 128), ({}, 1e30, 512), ({}, None, 512)],
)
def test_the_window_comes_from_the_module_or_else_the_tokeniser(bert, module, limit, window):
    folder, _ = bert(module=module, tokenizer={"model_max_length": limit})
    assert open_encoder(find_files(folder)).usage.window == window


def test_a_missing_or_unknown_pooling_is_refused(bert):
    folder, _ = bert({"pooling_mode": "attention"})
    with pytest.raises(TamisError, match="pooling mode attention"):
        tamis.embed([TEXT], folder)
    (folder / "1_Pooling/config.json").unlink()
    with pytest.raises(TamisError, match="no 1_Pooling"):
        tamis.embed([TEXT], folder)


def test_a_model_with_joined_poolings_trains_and_reloads(bert, folder):
    encoder, _ = bert({"pooling_mode": ["cls", "max"]})
    model = tamis.Classifier("semantic", encoder=encoder).fit([TEXT, "where"], ["a", "b"])
    model.save("m.tamis")
    assert fitted_model(tamis.load("m.tamis")).logits([TEXT]) == pytest.approx(
        fitted_model(model).logits([TEXT]), abs=1e-4
    )


def test_a_model_saved_under_the_first_rules_keeps_its_vectors_and_shares_none(bert):
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_weightedmean_tokens": True}
    folder, network = bert(
        flags | {"include_prompt": False},
        {"do_lower_case": True},
        prompted(truncate_dim=64),
        {"model_max_length": 64},
    )
    files = find_files(folder)
    hashes = {name: sha for name, sha in files.identity.hashes.items() if "tokenizer_" not in name}
    old = open_encoder(find_pinned_files(EncoderIdentity(str(folder), None, hashes)))
    assert old.usage == Usage(("mean",), PROMPT, 512, joint_prefix=False)
    assert old.embed([TEXT], 1)[0] == near(states_of(network, PROMPT + TEXT).mean(axis=0))
    new = open_encoder(EncoderFiles(replace(old.files.identity, rules=2), old.files.contents))
    assert new.embed([TEXT], 1)[0] == near(states_of(network, PROMPT + TEXT.lower())[3:].mean(0))
