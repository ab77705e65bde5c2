import random
from pathlib import Path

import polars as pl
import pytest

import tamis
from tamis.model.classifier import fitted_model


def write(name, texts, labels, **others):
    pl.DataFrame({"text": texts, "label": labels, **others}).write_csv(name)
    return name


def test_the_report_answers_how_good_the_model_is(command, examples):
    status, out, _ = command("train", examples / "tickets.csv", "-o", "t.tamis")
    lines = out.splitlines()
    assert status == 0
    assert lines[0] == 'Read 600 labelled rows. Text: "message". Label: "topic" (8 classes).'
    assert lines[1].startswith("Accuracy 0.9")
    assert "on 600 held-out rows; always guessing one class gives 0.1" in lines[1]
    assert "Most confused: card_arrival and card_delivery_estimate" in out
    assert lines[-1].startswith("Saved t.tamis")


def test_a_test_file_is_scored_as_evaluate_scores_it(command, examples):
    trained = command(
        "train",
        examples / "tickets.csv",
        "-o",
        "t.tamis",
        "--test",
        examples / "checked.csv",
        "--json",
    ).json
    evaluated = command("evaluate", "t.tamis", examples / "checked.csv", "--json").json
    assert evaluated.items() <= trained.items()
    assert {"rows", "accuracy", "macro_f1", "log_loss", "ece"} <= evaluated.keys()


def test_scoring_does_not_change_the_model(command, examples, model):
    command("train", examples / "tickets.csv", "-o", "t.tamis")
    assert Path("t.tamis").read_bytes() == model.read_bytes()
    assert "accuracy" not in command("train", examples / "tickets.csv", "--no-score", "--json").json


def test_duplicates_never_straddle_the_split(command, noisy):
    texts, labels = noisy(150, 0.5)
    labels = random.Random(1).sample(labels, 150)
    copies = [*texts, *map(str.upper, texts), *(f" {text} " for text in texts)]
    for options in ([], ["--keep-case", "--ngrams", 3]):
        result = command("train", write("d.csv", copies, labels * 3), "--json", *options).json
        assert result["accuracy"] < 0.62
        assert result["accuracy_interval"][1] - result["accuracy_interval"][0] > 0.15


def test_other_columns_never_become_features(command, noisy):
    texts, labels = noisy(300, 0.5)
    assert (
        command("train", write("d.csv", texts, labels, verdict=labels), "--json").json["accuracy"]
        < 0.85
    )
    assert command("train", "d.csv", "--category", "verdict", "--json").json["accuracy"] == 1


def test_a_rare_class_gets_a_threshold_and_leads_the_report(command, noisy):
    write("d.csv", *noisy(2000, 0.08))
    lines = command("train", "d.csv", "-o", "m.tamis").out.splitlines()
    assert lines[1].startswith('"rare" is rare') and "best F1 on held-out rows" in lines[1]
    assert lines[2].startswith('"rare": precision')
    tuned, plain = (
        command("train", "d.csv", "--json", *o).json for o in ([], ["--threshold", "none"])
    )
    assert tuned["positive"]["recall"] > 0.25 > plain["positive"]["recall"]
    assert fitted_model(tamis.load("m.tamis")).decision.threshold == tuned["threshold"] < 0.5


@pytest.mark.parametrize("rare", [1, 2, 3, 5])
def test_a_class_of_very_few_rows_does_not_vanish(command, noisy, rare):
    texts, _ = noisy(200, 0.5)
    texts[:rare] = [f"zebra crossing {text}" for text in texts[:rare]]
    write("d.csv", texts, ["rare"] * rare + ["usual"] * (200 - rare))
    assert command("train", "d.csv", "-o", "m.tamis").status == 0
    assert tamis.load("m.tamis").predict([texts[0], texts[-1]]).tolist() == ["rare", "usual"]


def test_labels_are_merged_and_blanks_counted(command):
    Path("d.csv").write_text(
        "text,label\na,Spam\nb,spam \nc,spam\nd,NA\ne,\n\nf,None\ntext,label\ng,null\n"
    )
    outcome = command("train", "d.csv", "--json")
    assert outcome.json["classes"] == ["NA", "None", "null", "spam"]
    assert (outcome.json["trained_rows"], outcome.json["unlabelled_rows"]) == (6, 1)
    assert '"Spam" as "spam"' in outcome.err
    assert "Left out 1 row with an empty label" in outcome.err


def test_two_rows_train_and_accuracy_is_called_unknown(command):
    outcome = command("train", write("d.csv", ["good", "bad"], ["1", "0"]), "-o", "m.tamis")
    assert "accuracy is unknown" in outcome.err
    assert tamis.load("m.tamis").predict(["good"]).tolist() == ["1"]


def test_multi_label_from_a_separator_or_a_list_column(command):
    rng = random.Random(0)
    lists = [[c for c in "abc" if rng.random() < 0.4] for _ in range(200)]
    texts = [f"{' '.join(c * 4 for c in row)} n{n}" for n, row in enumerate(lists)]
    pl.DataFrame({"text": texts, "label": lists}).write_parquet("d.parquet")
    write("d.csv", texts, [";".join(row) or "[]" for row in lists])
    listed = command("train", "d.parquet", "--json").json
    split = command("train", "d.csv", "--label-separator", ";", "-o", "m.tamis", "--json").json
    assert listed["micro_f1"] == split["micro_f1"] > 0.95
    assert listed["trained_rows"] == split["trained_rows"] == 200
    assert command("evaluate", "m.tamis", "d.csv", "--json").json["micro_f1"] == 1
    assert command("train", "d.csv", "--json").json["micro_f1"] == split["micro_f1"]


def test_row_and_class_weights(command):
    Path("d.csv").write_text("text;label;w\nsame;a;0,5\nsame;b;2,5\n")
    for options, expected in (
        (["--weight", "w"], "b"),
        (["--weight", "w", "--class-weight", "a=999"], "a"),
    ):
        command("train", "d.csv", "-o", "m.tamis", "--threshold", "none", *options)
        assert tamis.load("m.tamis").predict(["same"]).tolist() == [expected]


def test_feature_options_reach_the_model(command, examples):
    Path("stop.txt").write_text("my\nthe\n")
    options = "--ngrams 3 --char-ngrams 3-4 --values count --keep-case --stem english --edges "
    options += r"--stop-words stop.txt --min-rows 2 --feature n=\d+ --preset FAST --no-score"
    assert command("train", examples / "tickets.csv", "-o", "m.tamis", *options.split()).status == 0
    assert vars(fitted_model(tamis.load("m.tamis")).scorer.settings) == {
        "ngrams": 3,
        "phrase_weight": 0.6,
        "char_ngrams": (3, 4),
        "values": "count",
        "keep_case": True,
        "stem": "english",
        "stop_words": ("my", "the"),
        "min_rows": 2,
        "edges": True,
        "patterns": {"n": r"\d+"},
        "functions": {},
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "is empty"),
        ("text,label\n", [], "no rows"),
        ("text,label\na,x\nb,X\n", [], "only one class"),
        ("text,label\na,\nb,\n", [], 'no labels in "label"'),
        (
            "text,label\na,x\nb,y\n",
            ["--label", "team"],
            'no column "team". Its columns are "text" and "label"',
        ),
        (
            "text,label\na,x\nb,y\n",
            ["--text", "label", "--label", "label"],
            "both the label and a feature",
        ),
        ("text,label\na,x\nb,y\n", ["--positive", "z"], 'no class "z"'),
        ("text,label\na,x\nb,y\n", ["--test", "none.csv"], "none.csv"),
        ("text,label\na,x\nb,y\n", ["--encoding", "martian"], "no encoding"),
        ("text,label\na,x\nb,y\n", ["--stop-words", "elvish"], "finnish, french"),
        ("text,label\na,x\nb,y\n", ["--stop-words", "stop.txt"], "no file stop.txt"),
        ("text,label\na,x\nb,y\n", ["--class-weight", "heavy"], "urgent=3"),
        ("text,label\na,x\nb,y\n", ["--seed", "x"], "whole number"),
        ("text,label\na,x\nb,y\n", ["--nonsense"], "tamis train --help"),
        ("text,label\na,x\nb,y\n", ["-o", "d.csv"], "d.csv"),
        ("text,label\na,x\nb,y\n", ["-o", "none/m.tamis"], "does not exist"),
        ('text,label,w\na,x,"1,000"\nb,y,1\n', ["--weight", "w"], '"1,000"'),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, folder, content, options, message):
    Path("d.csv").write_text(content)
    output = [] if "-o" in options else ["-o", "m.tamis"]
    status, out, err = command("train", "d.csv", *output, *options)
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert err.startswith("error: ") and message in err
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"d.csv": content}
