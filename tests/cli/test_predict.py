import csv
import io
import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import tamis
from tamis.data.formats import delimited


@pytest.fixture
def predict(command, model):
    def call(content, *options, name="new.csv", using=model):
        Path(name).write_text(content, encoding="utf-8")
        status, out, err = command("predict", using, name, *options)
        assert status == 0, err
        return list(csv.DictReader(io.StringIO(out)))

    return call


def column(rows, name):
    return [row[name] for row in rows]


def test_columns_pass_through_as_typed(predict):
    (row,) = predict('id,price,day,flag,message\n007,1.50,01/02/2024,NA,"change my\npin"\n')
    assert list(row.values())[:-1] == [
        "007",
        "1.50",
        "01/02/2024",
        "NA",
        "change my\npin",
        "change_pin",
    ]
    assert list(row)[-2:] == ["prediction", "confidence"]


def test_blank_rows_keep_their_place_in_predictions(predict):
    lines = predict("change my pin\n\nI want a refund\n", name="new.txt")
    assert column(lines, "prediction")[::2] == ["change_pin", "request_refund"]
    table = predict("id,message\n1,change my pin\n2,\n\n4,I want a refund\n")
    assert column(table, "prediction") == [
        "change_pin",
        lines[1]["prediction"],
        "",
        "request_refund",
    ]


def test_an_existing_prediction_column_is_kept(predict):
    (row,) = predict("message,Prediction\nchange my pin,mine\n")
    assert (row["Prediction"], row["new_prediction"]) == ("mine", "change_pin")


def test_the_text_column_may_have_another_name(predict):
    content = "id,Body,topic\n1,change my pin,I want a refund now\n"
    assert column(predict(content), "prediction") == ["change_pin"]
    assert column(predict(content, "--text", "topic"), "prediction") == ["request_refund"]


def test_top_and_probabilities(predict):
    (row,) = predict("message\nwhen will my card come\n", "--top", 3, "--probabilities")
    shares = {
        k.removeprefix("probability_"): float(v)
        for k, v in row.items()
        if k.startswith("probability_")
    }
    assert (len(shares), sum(shares.values())) == (8, pytest.approx(1))
    ranked = [(row[f"top_{k}"], float(row[f"top_{k}_probability"])) for k in (1, 2, 3)]
    assert ranked == sorted(shares.items(), key=lambda item: -item[1])[:3]
    assert (row["prediction"], float(row["confidence"])) == ranked[0]


def test_low_confidence_blanks_the_prediction_and_keeps_the_row(predict):
    rows = predict("message\nchange my pin\nhello\n", "--min-confidence", 0.8)
    assert column(rows, "prediction") == ["change_pin", ""]
    assert 0 < float(rows[1]["confidence"]) < 0.8


def test_a_threshold_applies_to_the_positive_class(predict, examples):
    rows = predict(
        (examples / "checked.csv").read_text("utf-8"),
        "--positive",
        "Card_Arrival",
        "--threshold",
        0.02,
    )
    reached = [float(share) >= 0.02 for share in column(rows, "probability")]
    assert [label == "card_arrival" for label in column(rows, "prediction")] == reached
    assert 5 < sum(reached) < 60


def test_formulas_are_guarded_on_standard_output_too(predict):
    assert column(predict("message,n\n=A1,-5\n"), "message") == ["'=A1"]
    assert column(predict("message,n\n=A1,-5\n", "--raw"), "message") == ["=A1"]


@pytest.mark.parametrize("name", ["o.csv", "o.xlsx", "o.parquet", "o.jsonl", "o.json"])
def test_small_batches_give_the_same_file(command, model, examples, monkeypatch, name):
    options = "predict", model, examples / "tickets.csv", "--min-confidence", 0.9, "--json"
    whole = command(*options, "-o", "whole" + name).json
    monkeypatch.setattr(delimited, "BATCH_BYTES", 900)
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 20)
    parts = command(*options, "-o", name).json
    assert whole | {"output": name} == parts
    assert parts["rows"] == 600 == sum(parts["counts"].values()) + parts["unsure"]
    first, second = (tamis.predict(model, path).table for path in ("whole" + name, name))
    assert first.equals(second)


def test_excel_to_excel_keeps_types(command, model):
    book = openpyxl.Workbook()
    for row in (["id", "n", "message"], ["007", 7, "change my pin"]):
        book.active.append(row)
    book.save("new.xlsx")
    command("predict", model, "new.xlsx", "-o", "out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[1][:4] == (
        "007",
        7,
        "change my pin",
        "change_pin",
    )


def test_json_without_an_output_holds_the_rows(command, model, examples):
    result = command("predict", model, examples / "new.csv", "--json").json
    assert result["rows"] == len(result["predictions"]) == 20
    assert result["predictions"][0]["id"] == "0701"


def test_a_header_alone_gives_a_header(command, model):
    Path("new.csv").write_text("id,message\n")
    assert command("predict", model, "new.csv").out == "id,message,prediction,confidence\n"


def test_multi_label_answers_are_lists_or_joined(command, predict):
    data = {"text": ["aa", "bb", "aa bb", "cc"] * 3, "label": ["a", "b", "a|b", "|"] * 3}
    tamis.train(data, "m.tamis", label_separator="|")
    rows = predict("text\naa bb\ncc\nbb\n", using="m.tamis")
    assert column(rows, "prediction") == ["a|b", "", "b"]
    assert column(predict("text\ncc\n", "--threshold", 0, using="m.tamis"), "prediction") == ["a|b"]
    command("predict", "m.tamis", "new.csv", "-o", "o.jsonl")
    assert json.loads(Path("o.jsonl").read_text())["prediction"] == []


def test_a_model_of_several_fields(command, predict):
    tamis.train(
        {"title": ["a", "b"], "by": ["x", "y"], "label": ["1", "2"]}, "m.tamis", category="by"
    )
    assert column(
        predict("title,who\n,y\n,x\n", "--category", "who", using="m.tamis"), "prediction"
    ) == ["2", "1"]
    assert 'no column "by"' in command("predict", "m.tamis", "new.csv").err
    assert column(predict("b\n", name="new.txt", using="m.tamis"), "prediction") == ["2"]


def test_odd_column_names_and_types_pass_through(command, model):
    frame = pl.DataFrame(
        {"message": ["my pin"], "^a$": ["=x"], "*": [[1]], "b": [b"\xff"], "n": [None]}
    )
    frame.write_parquet("new.parquet")
    for name in ("o.csv", "o.xlsx", "o.json", "o.parquet"):
        assert (
            command("predict", model, "new.parquet", "-o", name, "--min-confidence", 1).status == 0
        )
    assert pl.read_parquet("o.parquet")[:, :5].equals(frame)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["MODEL", "new.csv", "-o", "new.csv"], "also an input"),
        (["MODEL", "new.csv", "-o", "out.docx"], "format of out.docx"),
        (["MODEL", "new.csv", "-o", "out.csv", "--threshold", "0.3"], "--positive"),
        (["MODEL", "new.csv", "--text", "body"], 'no column "body"'),
        (["MODEL", "new.csv", "--url", "message"], "0 url columns"),
        (["MODEL", "late.csv", "-o", "out.csv"], "Line 1,502 of late.csv"),
        (["new.csv", "MODEL"], "not a tamis model"),
        (["none.tamis", "new.csv"], "no model file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, model, folder, arguments, message):
    Path("new.csv").write_text("id,message\n1,hello\n")
    Path("late.csv").write_text("id,message\n" + "1,hello\n" * 1500 + "2,hello, there\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = command("predict", *(model if a == "MODEL" else a for a in arguments))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
