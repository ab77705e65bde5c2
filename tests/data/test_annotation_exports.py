import csv
import io
import json

import pytest

import tamis
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions


@pytest.fixture
def read(folder):
    def write_and_read(name, rows, **options):
        if name.endswith(".jsonl"):
            rows = "".join(json.dumps(row) + "\n" for row in rows)
        content = rows if isinstance(rows, str) else json.dumps(rows, indent=2)
        (folder / name).write_text(content, "utf-8")
        return open_table(name, SourceOptions(**options)).read_all().to_dict(as_series=False)

    return write_and_read


def annotation(*choices, name="topic", **flags):
    result = {"from_name": name, "to_name": "text", "type": "choices"}
    results = [result | {"value": {"choices": list(choices)}}] if choices else []
    return {"completed_by": 1, "result": results, "was_cancelled": False} | flags


def tasks(*annotations, **data):
    return [
        {"id": at, "annotations": own, "predictions": [annotation("guess")]}
        | {"data": {"text": f"message {at}"} | data}
        for at, own in enumerate(annotations)
    ]


def test_label_studio_gives_each_task_the_answer_with_most_votes(read):
    a, b, c = map(annotation, "abc")
    found = read(
        "a.json",
        tasks(
            [a],
            [],
            [annotation("a", was_cancelled=True)],
            [annotation("a", was_cancelled=True), b],
            [a, b, b, c],
            [a, b],
            [a, a, annotation("b", ground_truth=True)],
            [annotation(), a],
        ),
    )
    assert list(found) == ["id", "text", "label"]
    assert found["label"] == ["a", None, None, "b", "b", None, "b", "a"]
    notes = open_table("a.json", SourceOptions()).source.notes
    assert [note[:21] for note in notes] == ["Left 1 task of a.json"]


def test_label_studio_with_several_classes_a_task(read):
    a, b, both = annotation("a"), annotation("b"), annotation("a", "b")
    found = read("a.json", tasks([both], [], [annotation()], [both, a], [a, b], [both, b, a]))
    assert found["label"] == [["a", "b"], None, [], ["a"], None, ["a", "b"]]


def test_label_studios_answers_override_a_label_in_the_data(read):
    found = read("a.json", tasks([annotation("new")], label="old"))
    assert (found["label"], found["data.label"]) == (["new"], ["old"])


def test_label_studios_questions_keep_their_names_if_several_or_asked_for(read):
    both = annotation("a")
    both["result"] += annotation("calm", name="mood")["result"]
    found = read("a.json", tasks([both], label="old"))
    assert (found["topic"], found["mood"], "label" in found) == (["a"], ["calm"], False)
    assert read("b.json", tasks([annotation("a")]), expected=("topic",))["topic"] == ["a"]


def test_label_studios_taxonomies_are_paths_and_its_spans_are_no_classes(read):
    path = {"from_name": "t", "value": {"taxonomy": [["Billing", "Refund"]]}}
    span = {"from_name": "ner", "value": {"start": 0, "end": 2, "choices": ["x"]}}
    assert read("a.json", tasks([{"result": [path, span]}]))["label"] == ["Billing > Refund"]
    assert read("b.json", tasks([{"result": [span]}]))["label"] == [None]


def flat(*answers):
    """JSON-MIN: a row for each annotation, or an empty one for a task with none."""
    return [
        {"review": f"The message with the number {task}", "id": task}
        | ({"topic": answer} if answer else {})
        | {"annotator": at % 2 if answer else None, "annotation_id": at if answer else None}
        | {"created_at": "2024-01-01", "lead_time": 1.5 if answer else None}
        for at, (task, answer) in enumerate(answers, 1)
    ]


def as_csv(rows, separator):
    names = sorted({name for row in rows for name in row})
    text = io.StringIO()
    writer = csv.DictWriter(text, names, quoting=csv.QUOTE_NONNUMERIC, delimiter=separator)
    writer.writeheader()
    for row in rows:
        writer.writerow({k: json.dumps(v) if isinstance(v, dict) else v for k, v in row.items()})
    return text.getvalue().replace("\r", "")


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.tsv"])
@pytest.mark.parametrize(
    ("answers", "labels"),
    [
        ([(1, "a"), (2, "b")], ["a", "b"]),
        ([(1, "a"), (1, "b"), (1, "b"), (2, None), (3, "a"), (3, "b")], ["b", None, None]),
        ([(1, "a"), (1, "a"), (2, "b"), (2, "b"), (3, "a"), (3, "a")], ["a", "b", "a"]),
        ([(1, "a"), (2, {"choices": ["a", "b"]}), (3, None)], [["a"], ["a", "b"], None]),
    ],
)
def test_label_studios_flat_exports(read, name, answers, labels):
    rows = flat(*answers)
    found = read(name, rows if name == "a.json" else as_csv(rows, "\t" if "tsv" in name else ","))
    assert set(found) == {"id", "review", "label"}
    assert found["label"] == labels


def asked(text, label, answer):
    return {"text": text, "_input_hash": len(text), "label": label, "answer": answer, "score": 0.5}


def test_prodigy_with_one_label_is_yes_or_no(read):
    answers = [("a", "accept"), ("b", "reject"), ("c", "ignore"), ("d", "ignore"), ("d", "accept")]
    found = read("a.jsonl", [asked(text, "card", answer) for text, answer in answers])
    assert found["text"] == ["a", "b", "c", "d"]
    assert found["label"] == ["card", "not card", None, "card"]


def test_prodigy_never_gives_a_text_the_label_that_was_rejected(read):
    rows = [asked("a", "x", "reject"), asked("a", "y", "accept"), asked("b", "x", "reject")]
    assert read("a.jsonl", rows)["label"] == ["y", None]
    rows += [asked("b", "y", "reject"), asked("c", "x", "accept"), asked("c", "y", "accept")]
    assert read("b.jsonl", rows)["label"] == [["y"], [], ["x", "y"]]


def chosen(text, accept, answer="accept", style="single"):
    options = [{"id": 0, "text": "zero"}, {"id": "y", "text": "Why?"}]
    return {"text": text, "options": options, "accept": accept, "answer": answer} | {
        "config": {"choice_style": style},
        "_view_id": "choice",
    }


def test_prodigys_choices(read):
    rows = [chosen("a", [0]), chosen("b", ["y"]), chosen("c", ["y"], "reject"), chosen("d", [])]
    assert read("a.jsonl", rows) == {"text": list("abcd"), "label": ["zero", "y", None, None]}
    rows = [chosen(t, one, style="multiple") for t, one in [("a", [0, "y"]), ("b", [])]]
    assert read("b.jsonl", [*rows, chosen("c", [0], "ignore")])["label"] == [
        ["zero", "y"],
        [],
        None,
    ]


def test_questions_with_answers_are_not_taken_for_prodigys(read):
    assert read("a.jsonl", [{"text": "a", "answer": "accept"}])["answer"] == ["accept"]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    ("text", "label", "more"),
    [("text", "label", {"Comments": []}), ("data", "label", {}), ("text", "cats", {})],
)
def test_doccanos_empty_lists_are_unlabelled(read, name, text, label, more):
    def labels(*lists):
        rows = [{"id": at, text: "words", label: own} | more for at, own in enumerate(lists)]
        return read(name, rows)["label"]

    assert labels(["a"], [], ["b"]) == ["a", None, "b"]
    assert labels(*[["a"]] * 60, [], ["a", "b"])[-3:] == [["a"], None, ["a", "b"]]


def test_other_lists_of_labels_stay_as_they_are(read):
    rows = [{"id": 1, "text": "x", "label": ["a", "b"]}, {"id": 2, "text": "y", "label": []}]
    assert read("a.jsonl", rows)["label"] == [["a", "b"], []]
    assert read("b.jsonl", rows[1:] * 60 + rows)["label"] == [*[[]] * 60, ["a", "b"], []]


def test_doccanos_csv_and_fasttext(read):
    header = "id,text,label,Comments\n"
    assert read("a.csv", header + "1,x,C#,\n2,y,,why\n")["label"] == ["C#", None]
    assert read("b.csv", header + "1,x,C##Go,\n2,y,,\n")["label"] == [["C#", "Go"], None]
    assert read("a.txt", '"__label__a one, ""two"" "\n__label__b three \n') == {
        "text": ['one, "two"', "three"],
        "label": ["a", "b"],
    }


def test_an_export_trains_and_fills_a_project(read):
    words = {"card": "my card is lost", "loan": "the rate of a loan"}
    rows = [
        {"id": at, "data": {"body": f"{words[name]} {at}"}, "annotations": [annotation(name)]}
        for at, name in enumerate(["card", "loan"] * 30)
    ]
    read("a.json", rows)
    tamis.train("a.json", "m.tamis")
    assert tamis.predict("m.tamis", ["lost card"]).table["prediction"].to_list() == ["card"]
    assert tamis.add("p.project", "a.json").labelled == 60


def test_an_export_of_one_task(read):
    assert read("a.jsonl", [chosen("a", [0])]) == {"text": ["a"], "label": ["zero"]}
    assert read("a.json", tasks([annotation("b")])[0])["label"] == ["b"]
