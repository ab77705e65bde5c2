from pathlib import Path

import pytest
import stopwordsiso

import tamis
from tamis.features.stop_words import LANGUAGE_CODES, load_stop_words
from tamis.model.classifier import fitted_model

TEXTS, LABELS = ["der Hund und der Ball", "die Katze oder die Maus"], ["dog", "cat"]


def ignores(model, words):
    return (
        fitted_model(model).logits([f"Hund {words}"]) == fitted_model(model).logits(["Hund"])
    ).all()


def test_every_list_that_is_shipped_has_a_name_and_some_words():
    assert sorted(LANGUAGE_CODES.values()) == sorted(stopwordsiso.langs())
    assert all(map(load_stop_words, LANGUAGE_CODES))


@pytest.mark.parametrize(
    ("language", "word"), [("French", "nous"), ("es", "nosotros"), ("chinese", "的")]
)
def test_a_language_is_known_by_its_name_or_its_code(language, word):
    assert word in load_stop_words(language)


def test_the_parts_of_a_listed_phrase_are_not_dropped():
    model = tamis.Classifier(preset="fast", stop_words="chinese").fit(["的天", "的马"], LABELS)
    assert "哪天" in stopwordsiso.stopwords("zh")
    assert list(model.predict(["天", "马"])) == LABELS
    assert "哪天" not in load_stop_words("chinese")


def test_python_takes_a_language():
    assert ignores(tamis.Classifier(stop_words="german").fit(TEXTS, LABELS), "die oder")
    assert not ignores(tamis.Classifier(stop_words="english").fit(TEXTS, LABELS), "die oder")


def test_the_command_takes_a_language_unless_a_file_has_its_name(command):
    Path("d.csv").write_text(f"text,label\n{TEXTS[0]},dog\n{TEXTS[1]},cat\n")
    line = "train", "d.csv", "--stop-words", "german", "--no-score", "-o", "m.tamis"
    assert command(*line).status == 0
    assert ignores(tamis.load("m.tamis"), "die oder")
    Path("german").write_text("Katze")
    assert command(*line).status == 0
    assert ignores(tamis.load("m.tamis"), "Katze")
    assert not ignores(tamis.load("m.tamis"), "die oder")
