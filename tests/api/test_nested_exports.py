import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import tamis
from tamis.data.formats import json_rows
from tamis.datasets.column_roles import TableReader
from tamis.errors import TamisError

TOPICS = {
    "card": "my new card has not arrived in the post",
    "pin/code": "how can I change the secret number",
    "refund": "please pay the money back to me",
}
ROWS = [(f"{text} since day {n}", topic) for n in range(12) for topic, text in TOPICS.items()]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(value, name="a.json"):
    lines = name.endswith("l")
    Path(name).write_text("\n".join(map(json.dumps, value)) if lines else json.dumps(value))
    return name


def loaded(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def trained(data, **options):
    return tamis.train(data, preset="fast", score=False, **options).model


def read(data, **options):
    return TableReader().with_options(**options).read_all(data)[0]


@pytest.mark.parametrize("data", ["hive", "hive/**/*.parquet"])
def test_the_keys_of_hive_folders_are_columns(data):
    frame = pl.DataFrame({"text": TEXTS, "label": LABELS, "year": 2024})
    frame = frame.with_columns(region=pl.Series(["eu", "us"] * 18))
    for (year, label), part in frame.group_by("year", "label"):
        folder = Path(f"hive/year={year}/label={label.replace('/', '%2F')}")
        folder.mkdir(parents=True)
        part.drop("year", "label").write_parquet(folder / "part-0.parquet")
    model = trained(data)
    assert list(model.classes_) == list(TOPICS)
    tamis.predict(model, data, "out.parquet")
    back = pl.read_parquet("out.parquet").select(frame.columns)
    assert back.sort("text").equals(frame.sort("text"))


def test_hive_folders_can_hold_nulls_and_codes():
    for code in ("007", "__HIVE_DEFAULT_PARTITION__"):
        Path(f"hive/code={code}").mkdir(parents=True)
        Path(f"hive/code={code}/a.csv").write_text("text,label\na b,x\n")
    assert read("hive")["code"].to_list() == ["007", None]


@pytest.mark.parametrize(("turn", "step"), [(0, "0"), (1, "id=7")])
def test_custom_fields_are_not_pooled(turn, step, monkeypatch):
    monkeypatch.setattr(json_rows, "BATCH_BYTES", 3_000)
    tickets = []
    for n, (text, topic) in enumerate(ROWS):
        fields = [{"id": 7, "value": topic}, {"id": 8, "value": ["eu", "us"][n % 2]}]
        tickets.append({"text": text, "custom_fields": fields[:: -1 if turn and n % 5 else 1]})
    path = f"custom_fields.{step}.value"
    with pytest.raises(TamisError, match=f'--label "?{path}'):
        trained(saved(tickets, "a.jsonl"))
    assert read("a.jsonl")[path].to_list() == LABELS
    tamis.predict(trained("a.jsonl", label=path), "a.jsonl", "out.jsonl")
    assert list(loaded("out.jsonl")[-1]) == ["text", "custom_fields", "prediction", "confidence"]


def test_chosen_options_with_ids_stay_one_list():
    options = [{"id": 1, "value": "a"}, {"id": 2, "value": "b"}]
    frame = read(saved([{"tags": options}, {"tags": options[1:]}]))
    assert frame["tags.value"].to_list() == [["a", "b"], ["b"]]


def block(kind, *content):
    nodes = [{"type": "text", "text": one} if isinstance(one, str) else one for one in content]
    return {"type": kind, "content": nodes}


def document(*blocks):
    return block("doc", *blocks) | {"version": 1}


def test_jira_descriptions_are_text():
    issues = [
        {"fields": {"summary": text[:9], "description": document(block("paragraph", text))}}
        | {"label": topic}
        for text, topic in ROWS
    ]
    name = saved({"issues": issues})
    assert tamis.add("a.tamis.db", name).text == ["fields.summary", "fields.description"]
    for options in ({}, {"text": "fields.description.content.content.text"}):
        tamis.predict(trained(name, **options), name, "out.jsonl")
        back = loaded("out.jsonl")
        assert [row["prediction"] for row in back] == LABELS
        assert list(back[0]) == ["fields", "label", "prediction", "confidence"]


def test_rich_text_is_read_at_any_depth():
    listed = block("bulletList", block("listItem", block("paragraph", "café")))
    rich = document(
        block("paragraph", "un", 'happy "text":"x"', {"type": "hardBreak"}, "b"), listed
    )
    rows = [{"body": rich, "comments": [{"body": rich}]}, {"body": None, "comments": []}]
    frame, text = read(saved(rows)), 'unhappy "text":"x"\nb\n\n\ncafé'
    assert frame["body.text"].to_list() == [text, None]
    assert frame["comments.body"].to_list() == [[text], []]


def test_a_path_through_two_lists_gives_all_items():
    rows = [{"a": [{"b": [{"c": "x"}, {"c": "y"}]}, {"b": []}, {"b": [{"c": "z"}]}]}, {"a": []}]
    assert read(saved(rows))["a.b.c"].to_list() == [["x", "y", "z"], []]


def test_objects_come_back_from_a_project():
    rows = [
        {
            "text": text,
            "user": {"name": f"u{n}", "more": {}},
            "files": [{"size": n}],
            "label": topic,
        }
        for n, (text, topic) in enumerate(ROWS)
    ]
    tamis.add("a.tamis.db", saved(rows))
    tamis.export("a.tamis.db", "out.jsonl", predictions=False)
    back = loaded("out.jsonl")
    assert [{key: row[key] for key in rows[0]} for row in back] == rows
    assert "user.name" not in back[0]
    tamis.export("a.tamis.db", "out.parquet", predictions=False)
    assert pl.read_parquet("out.parquet")["files"].to_list() == [row["files"] for row in rows]
    assert tamis.add("a.tamis.db", "out.jsonl").known == len(rows)
    tamis.add("a.tamis.db", saved([{"text": "one more", "user": {"plan": "pro"}}], "b.json"))
    tamis.export("a.tamis.db", "out.jsonl", predictions=False)
    assert loaded("out.jsonl")[-1]["user"]["plan"] == "pro"


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_an_empty_string_in_place_of_an_object_is_null(name, monkeypatch):
    monkeypatch.setattr(json_rows, "BATCH_BYTES", 200)
    groups = [None if n < 9 else {"value": topic} for n, topic in enumerate(LABELS)]
    rows = [{"text": t, "group": g or "", "note": ""} for t, g in zip(TEXTS, groups, strict=True)]
    model = trained(saved(rows, name), label="group.value")
    assert list(model.classes_) == list(TOPICS)
    tamis.predict(model, name, "out.jsonl")
    assert [(row["group"], row["note"]) for row in loaded("out.jsonl")] == [(g, "") for g in groups]


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("index", [["T1", "T2", "T3"], ["ann", "bob", "cy"], ["ann"], ["9", "4"]])
def test_the_index_of_pandas_json_is_a_column(orient, index):
    rows = ROWS[: len(index)]
    pd.DataFrame(rows, index, ["text", "label"]).to_json("a.json", orient=orient)
    frame = read("a.json")
    assert frame.columns == ["index", "text", "label"]
    assert frame.rows() == [(key, *row) for key, row in zip(index, rows, strict=True)]


def test_json_that_reads_both_ways_is_refused():
    with pytest.raises(TamisError, match='orient="records"'):
        read(saved({"a": {"x": "p", "y": "q"}, "b": {"x": "r", "y": "s"}}))


def test_sheet_chooses_among_the_lists_of_json():
    tickets = [{"text": text} for text in TEXTS]
    name = saved({"users": [{"name": "Ann"}], "tickets": tickets})
    with pytest.raises(TamisError, match="--sheet tickets"):
        read(name)
    assert read(name, sheet="tickets")["text"].to_list() == TEXTS
    with pytest.raises(TamisError, match='no list of rows "groups"'):
        read(name, sheet="groups")
    with pytest.raises(TamisError, match="no effect"):
        read(saved(tickets), sheet="tickets")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_custom_field_may_hold_a_list(name):
    values = [["x", True, None, ["a", "b"]], ["y", False, None, ["b"]]]
    rows = [{"fields": [{"id": n, "value": v} for n, v in enumerate(row)]} for row in values]
    frame = read(saved(rows, name))
    assert frame["fields.0.value"].to_list() == ["x", "y"]
    assert list(map(json.loads, frame["fields.3.value"])) == [["a", "b"], ["b"]]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "parquet"])
def test_an_export_of_nested_text_can_be_added_again(ending):
    tamis.add("a.tamis.db", saved([{"comment": {"body": t}, "label": c} for t, c in ROWS]))
    tamis.export("a.tamis.db", f"out.{ending}", predictions=False)
    assert tamis.add("a.tamis.db", f"out.{ending}").known == len(ROWS)
