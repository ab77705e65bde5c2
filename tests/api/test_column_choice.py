"""Every command and `Classifier` choose the same columns, and stop at the same doubts."""

import json
import os
from pathlib import Path
from threading import Thread

import openpyxl
import polars as pl
import pytest

import tamis
from tamis import TamisError
from tamis.model.classifier import fitted_model

pytestmark = pytest.mark.usefixtures("folder")
PEOPLE = [f"{a} {b}" for a in ("Ann", "Omar", "Mei", "Lars") for b in ("Diaz", "Khan", "Berg")]


@pytest.fixture
def rows(examples):
    return pl.read_csv(examples / "tickets.csv").sample(120, seed=0)


@pytest.fixture
def helpdesk(rows):
    subjects = pl.Series(["Help", "Question", "Chat with visitor", "Urgent"] * 30)
    return rows.select("id", Subject=subjects, Description="message", label="topic")


def columns_of(model):
    return [field.column for field in fitted_model(model).fields]


def test_subject_and_description_are_the_text_everywhere(helpdesk):
    helpdesk.write_csv("a.csv")
    wanted = ["Subject", "Description"]
    assert columns_of(tamis.train("a.csv", score=False).model) == wanted
    added = tamis.add("a.tamis.db", "a.csv")
    assert (added.text, added.labelled) == (wanted, 120)
    fitted = tamis.Classifier("fast").fit(helpdesk.select(wanted), helpdesk["label"])
    assert columns_of(fitted) == wanted
    renamed = helpdesk.select(Body="Description", Title="Subject")
    assert fitted.predict(renamed).tolist() == fitted.predict(helpdesk).tolist()


def test_a_resolution_note_stops_every_reader(helpdesk):
    frame = helpdesk.with_columns(Resolution="Passed on to the team for " + pl.col("label"))
    for call in (
        lambda: tamis.train(frame),
        lambda: tamis.add("a.tamis.db", frame),
        lambda: tamis.prepare(frame, dedupe=True),
        lambda: tamis.Classifier().fit(frame.drop("label"), frame["label"]),
    ):
        with pytest.raises(TamisError, match="Give --text Subject --text Description, and add"):
            call()


@pytest.mark.parametrize("options", [{}, {"values": "binary"}, {"max_size": 6_000}])
def test_another_column_is_read_only_if_its_words_are_like_the_models(examples, checked, options):
    tamis.train(examples / "tickets.csv", "m.tamis", score=False, **options)
    texts, model = checked[0][:12], tamis.load("m.tamis")
    german = [f"Das Paket von {name} ist leider noch nicht angekommen" for name in PEOPLE]
    for others in (PEOPLE, [name.lower() for name in PEOPLE], german):
        for call in (lambda data: tamis.predict("m.tamis", data), model.predict):
            with pytest.raises(TamisError, match=r"does not look like .* give --text who\."):
                call(pl.DataFrame({"id": range(12), "who": others}))
    answers = tamis.predict("m.tamis", {"a": german, "b": texts, "c": PEOPLE}).table
    assert answers["prediction"].to_list() == model.predict(texts).tolist()
    assert tamis.predict("m.tamis", {"who": PEOPLE}, text="who").table.height == 12


def test_a_model_of_names_reads_names_from_a_column_of_another_name():
    names = ["Anna", "Maria", "Laura", "Sara", "Nina", "Tom", "Adam", "Liam", "Sam", "William"]
    model = tamis.Classifier().fit(names, ["f"] * 5 + ["m"] * 5)
    assert model.predict({"first": ["Lara", "Tim"]}).tolist() == ["f", "m"]


def test_references_from_another_database_match_a_project_and_a_model(rows):
    titles = pl.format("Study {} of what people ask", pl.int_range(120))
    zotero = rows.select(**{"Title": titles, "Abstract Note": "message", "label": "topic"})
    ebsco = zotero.select(**{"Abstract": "Abstract Note", "Article Title": "Title"})
    pubmed = {"PMID": ["1"], "Title": ["A study of its own"], "Authors": ["Berg L"]}
    model = tamis.train(zotero, score=False).model
    answers = tamis.predict(model, ebsco).table["prediction"]
    assert answers.to_list() == model.predict(zotero).tolist()
    tamis.add("a.tamis.db", zotero)
    assert tamis.add("a.tamis.db", ebsco, text=ebsco.columns).documents == 120
    assert tamis.add("a.tamis.db", pubmed).documents == 121
    with pytest.raises(TamisError, match='no column "Abstract Note"'):
        tamis.predict(model, {"Title": ["A study of its own"]})


def test_nested_json_is_read_by_dotted_paths_and_comes_back_nested(rows):
    records = [
        {"queue": "first line support", "comment": {"body": text}, "meta": {"label": topic}}
        for text, topic in rows.select("message", "topic").iter_rows()
    ]
    Path("a.json").write_text(json.dumps(records))
    for options in ({}, {"text": "comment.body", "label": "meta.label"}):
        model = tamis.train("a.json", score=False, **options).model
        assert (columns_of(model), fitted_model(model).label_source.column) == (
            ["comment.body"],
            "meta.label",
        )
    tamis.predict(model, "a.json", "out.json")
    back = json.loads(Path("out.json").read_text())
    assert [row.pop("prediction") for row in back] == model.predict(records).tolist()
    assert [row | {"confidence": 0} for row in back] == [r | {"confidence": 0} for r in records]
    added = tamis.add("a.tamis.db", "a.json", label="meta.label")
    assert (added.text, added.labelled) == (["comment.body"], 120)
    assert tamis.add("a.tamis.db", "a.json").added == 0
    fitted = tamis.Classifier("fast").fit(
        [{"comment": r["comment"]} for r in records], rows["topic"]
    )
    assert columns_of(fitted) == ["comment.body"]


@pytest.mark.parametrize("ending", ["csv", "parquet", "ndjson"])
def test_shards_keep_all_their_columns(model, rows, ending):
    parts = rows[:2], rows[2:4].drop("id"), rows[4:6].with_columns(city=pl.lit("Oslo")), rows[6:8]
    for number, part in enumerate(parts):
        getattr(part, f"write_{ending}")(f"{number}.{ending}")
    table = tamis.predict(model, f"*.{ending}").table
    assert table["city"].to_list() == [None] * 4 + ["Oslo"] * 2 + [None] * 2
    assert table["id"].is_null().arg_true().to_list() == [2, 3]


def test_objects_of_shards_keep_all_their_keys(model):
    Path("a.jsonl").write_text('{"message": "my card", "meta": {"a": 1}}\n')
    Path("b.jsonl").write_text('{"message": "my pin", "meta": {"b": "x"}}\n')
    found = tamis.predict(model, "*.jsonl").table["meta"].to_list()
    assert found == [{"a": 1, "b": None}, {"a": None, "b": "x"}]


@pytest.mark.parametrize("odd", ["0.csv", "2.csv"])
def test_a_shard_whose_labels_have_another_name_is_not_left_unlabelled(model, rows, odd):
    sparse = pl.when(pl.int_range(60) < 20).then("topic")
    rows[:60].select("message", label=sparse).write_csv("1.csv")
    rows[60:].select("message", category="topic").write_csv(odd)
    for call in (
        lambda: tamis.train("*.csv"),
        lambda: tamis.add("a.tamis.db", "*.csv"),
        lambda: tamis.evaluate(model, "*.csv"),
    ):
        with pytest.raises(TamisError, match=f'{odd} has no column "label".* but has "category"'):
            call()


def test_a_repeated_header_matters_only_if_its_column_is_used(rows):
    def write(header, *cells):
        body = rows.select(**{str(n): cell for n, cell in enumerate(cells)})
        Path("a.csv").write_text(header + "\n" + body.write_csv(include_header=False))

    write("text,label,label", "message", pl.int_range(120) % 2, "topic")
    for call in (tamis.train, lambda data, **options: tamis.add("a.tamis.db", data, **options)):
        for options in ({}, {"label": "label"}):
            with pytest.raises(TamisError, match="--label label_1 or --label label_2"):
                call("a.csv", **options)
    assert tamis.train("a.csv", label="label_1", score=False).model.classes_.tolist() == ["0", "1"]
    write("text,text,label", "message", pl.col("message").reverse(), "topic")
    with pytest.raises(TamisError, match="--text text_1 or --text text_2"):
        tamis.train("a.csv")
    write("text,n,n,label,label", "message", "id", pl.int_range(120), "topic", "topic")
    assert columns_of(tamis.train("a.csv", score=False).model) == ["text"]


def test_a_short_sheet_beside_a_longer_one_is_asked_about(model, checked):
    book = openpyxl.Workbook()
    for text in checked[0][:4]:
        book.active.append([text])
    longer = book.create_sheet("Last year")
    for text in ["message", *checked[0]]:
        longer.append([text])
    book.save("a.xlsx")
    with pytest.raises(TamisError, match=r'"Sheet" and "Last year".*--sheet "Last year"'):
        tamis.predict(model, "a.xlsx")


def test_a_conversation_is_asked_about_since_replies_may_give_the_label_away(rows):
    chats = [
        {"turns": [{"content": text}, {"content": f"We sent this to the {topic} team"}], "y": topic}
        for text, topic in rows.select("message", "topic").iter_rows()
    ]
    with pytest.raises(TamisError, match=r"Give --text turns\.0\.content for the first"):
        tamis.train(chats)
    model = tamis.train(chats, text="turns.0.content", score=False).model
    assert model.predict(chats).tolist() == model.predict(rows["message"]).tolist()


def test_shards_from_different_databases_share_their_title_and_abstract():
    Path("a.csv").write_text("Title,Abstract Note,ISSN\nOn bones,We dug them up.,1\n")
    Path("b.jsonl").write_text('{"Article Title": "On teeth", "Abstract": "Sharp.", "ISSN": ["2"]}')
    Path("c.csv").write_text("PMID,Title,Authors\n7,On claws,Berg L\n")
    tamis.add("a.tamis.db", [Path("a.csv"), Path("b.jsonl"), Path("c.csv")])
    assert tamis.export("a.tamis.db").table.select("Title", "Abstract Note").rows() == [
        ("On bones", "We dug them up."),
        ("On teeth", "Sharp."),
        ("On claws", None),
    ]


def test_a_separator_is_refused_for_json_from_a_pipe(model):
    os.mkfifo("pipe")
    writer = Thread(target=Path("pipe").write_text, args=['{"message": "my card"}\n'], daemon=True)
    writer.start()
    with pytest.raises(TamisError, match="--separator has no effect on the format of pipe"):
        tamis.predict(model, "pipe", separator=";")
