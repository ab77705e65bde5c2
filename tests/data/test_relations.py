import json

import polars as pl
import pytest

import tamis

SENSES = ["Contingency.Cause.Result", "Contingency.Cause.Reason", "Comparison.Contrast"]


def span(text, placed=True):
    spans = {"CharacterSpanList": [[0, len(text)]], "TokenList": [[0, 1, 2, 3, 4]]}
    return {"RawText": text} | (spans if placed else {"CharacterSpanList": []})


@pytest.fixture
def relations(folder):
    def write(kind, rows=90):
        lines = [
            {
                "Arg1": span(f"first part {n * 7919 % 101}"),
                "Arg2": span(f"second part {n * 104729 % 103}"),
                "Connective": span(["so", "because", "but"][n % 3], kind == "Explicit"),
                "DocID": f"doc{n // 9}",
                "ID": n,
                "Sense": [SENSES[n % 3], "Expansion"],
                "Type": kind,
            }
            for n in range(rows)
        ]
        (folder / "relations.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return "relations.json"

    return write


def test_the_three_texts_are_fields_and_the_first_sense_is_the_label(relations):
    result = tamis.train(relations("Explicit"), group="DocID").to_dict()
    assert (result["text"], result["classes"]) == (["Arg1", "Connective", "Arg2"], sorted(SENSES))
    assert result["accuracy"] == 1


def test_an_implicit_connective_is_blanked_everywhere(relations):
    model = tamis.train(relations("Explicit")).model
    assert tamis.train(relations("Implicit")).accuracy < 0.6
    assert tamis.evaluate(model, "relations.json").accuracy < 0.6
    assert tamis.predict(model, relations("Implicit", 1)).table["Connective"].to_list() == [""]


def test_the_model_remembers_the_label_depth(relations, command):
    trained = command("train", relations("Explicit"), "-o", "m.tamis", "--label-depth", 2, "--json")
    assert trained.json["classes"] == ["Comparison.Contrast", "Contingency.Cause"]
    assert command("evaluate", "m.tamis", "relations.json", "--json").json["accuracy"] == 1


def test_lists_of_labels_are_cut_too():
    frame = pl.DataFrame({"text": ["one", "two"], "label": [["a.x", "a.y"], ["b"]]})
    assert tamis.train(frame, label_depth=1).model.predict(["one"]) == [["a"]]
