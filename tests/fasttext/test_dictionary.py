"""Words, ids and tokens, against the real fastText."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis.fasttext
from tamis import TamisError
from tamis.fasttext.FastText import _FastText

fasttext = __import__("fasttext") if os.environ.get("CI") else pytest.importorskip("fasttext")

PIECES = ["a", "É,", "__label__x", "__label__new", "</s>", *" \t\r\v\f\x00\xa0\u3000"]
LINES = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Words repeat within lines, some lines have two labels, and one word is in a single line."""
    rng, words = random.Random(0), [f"word{letter}" for letter in "abcdefghij"]
    labels = ["__label__x", "__label__Ł", "__label__x __label__Ł", "__label__x"] * 50
    lines = [f"{one} {' '.join(rng.choices(words, range(1, 11), k=8))}\n" for one in labels]
    path = tmp_path_factory.mktemp("lines") / "train"
    path.write_text("".join(lines) + "__label__x secret secret\n", "utf-8")
    return str(path)


@pytest.fixture(scope="module", params=["softmax", "ova"])
def both(request, path):
    how = {"loss": request.param, "thread": 12, "verbose": 0}
    return [module.train_supervised(path, **how) for module in (tamis.fasttext, fasttext)]


def frequencies(model):
    words, counts = model.get_words(include_freq=True)
    return dict(zip(words, counts.tolist(), strict=True))


def test_words_have_fasttexts_counts_and_order_before_and_after_saving(both, folder):
    ours, theirs = both
    expected = frequencies(theirs)
    assert expected.pop("secret") == 2
    ours.save_model("m.bin")
    for model in (ours, _FastText(model_path="m.bin")):
        assert frequencies(model) == expected
        assert list(frequencies(model).values()) == list(expected.values())
        assert model.get_words(True)[1].dtype == theirs.get_words(True)[1].dtype


def test_a_pruned_model_keeps_the_counts_of_its_words(path, folder):
    model = tamis.fasttext.FastText.train_supervised(path)
    whole = frequencies(model)
    model.quantize(cutoff=20)
    model.save_model("m.ftz")
    assert frequencies(model) == frequencies(tamis.fasttext.load_model("m.ftz"))
    assert len(model.words) > 1 and frequencies(model).items() < whole.items()


def test_ids_are_indices_in_the_words_and_then_in_the_labels(both):
    for model in both:
        names = model.words + model.labels
        assert [model.get_word_id(name) for name in names] == list(range(len(names)))
        assert [model.get_word_id(name) for name in ("unseen", "worda wordb", "")] == [-1] * 3
        assert model.get_word_id("secret") >= 0 and "secret" in model and "</s>" in model


def test_another_model_lists_in_how_many_rows_each_word_was():
    texts = ["tea tea milk", "tea milk", "tea milk jam", "tea"]
    model = tamis.fasttext.Model(tamis.Classifier("fast").fit(texts, list("abab")))
    assert list(frequencies(model).items()) == [("tea", 4), ("milk", 3)]


@given(st.lists(LINES, max_size=3).map("\n".join))
def test_texts_are_split_as_fasttext_splits_them(text):
    assert tamis.fasttext.tokenize(text) == fasttext.tokenize(text)


@given(text=LINES | st.lists(LINES, max_size=3))
def test_lines_have_fasttexts_words_and_labels(both, text):
    assert both[0].get_line(text) == both[1].get_line(text)


def test_a_line_break_within_a_line_is_refused(both):
    with pytest.raises(TamisError, match="one line at a time"):
        both[0].get_line("a\nb")


def test_every_command_takes_the_options_of_quantize(path, command, caplog):
    files, options = ("-input", path, "-output", "m"), ("-qnorm", "-cutoff", "20")
    run = command("fasttext", "supervised", *files, *options)
    assert run.status == 0 and "no use for cutoff, qnorm" in caplog.text
    assert command("fasttext", "quantize", *files, *options, "-autotune-duration", "5").status == 0
    assert Path("m.ftz").stat().st_size < Path("m.bin").stat().st_size
    for name in ("test", "test-label", "predict", "predict-prob"):
        plain, run = (command("fasttext", name, "m.ftz", path, *more) for more in ((), options))
        assert (run.status, run.out) == (0, plain.out)


@pytest.mark.parametrize("name", ["predict", "test-label"])
def test_labels_are_printed_in_utf_8_on_any_console(path, folder, name):
    tamis.fasttext.train_supervised(path).save_model("m.bin")
    line = [sys.executable, "-m", "tamis", "fasttext", name, "m.bin", path, "-1"]
    console = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = subprocess.run(line, env=console, capture_output=True, check=True)
    assert "__label__Ł".encode() in run.stdout
