"""Every command reads labels as `train` does, however an export writes them."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

import tamis
from tamis.datasets import out_of_core
from tamis.datasets.column_roles import TableReader
from tamis.errors import TamisError
from tamis.model.classifier import fitted_model, to_classifier

CLASSES = ["art", "law", "tax"]
WORDS = {"art": "paint canvas", "law": "court judge", "tax": "levy income"}
ONE_EACH = [[CLASSES[n % 3]] for n in range(90)]
SEVERAL = ONE_EACH + [["art", "law"], ["law", "tax"], ["art", "tax"]] * 10
P = "p.tamis.db"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts(lists):
    return [f"{' '.join(map(WORDS.get, row))} in note n{n}" for n, row in enumerate(lists)]


def write(name, rows):
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(list(row))
        book.save(name)
    else:
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return name


def read(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))


def joined(name, lists, joiner="; ", brackets=("", "")):
    cells = [joiner.join(row).join(brackets) for row in lists]
    return write(name, [("text", "label"), *zip(texts(lists), cells, strict=True)])


def marked(lists, yes=1, no=0):
    rows = zip(texts(lists), lists, strict=True)
    return [[text, *(yes if name in row else no for name in CLASSES)] for text, row in rows]


def trained(data, **options):
    return tamis.train(data, "m.tamis", preset="fast", score=False, **options)


def classes(data, **options):
    model = trained(data, **options).model
    return model.classes_.tolist(), fitted_model(model).decision.multi_label


def imported(data, **options):
    result = tamis.add(P, data, **options)
    return result.documents, result.labelled, sorted(result.classes)


@pytest.mark.parametrize(
    ("joiner", "brackets"), [("; ", ("", "")), ("#", ("", "")), (" | ", ("", "")), (", ", "[]")]
)
def test_a_model_remembers_how_several_labels_are_written(joiner, brackets):
    data = joined("d.csv", SEVERAL, joiner, brackets)
    assert classes(data) == (CLASSES, True)
    small = joined("small.csv", [["art", "tax"]], joiner, brackets)
    assert tamis.evaluate("m.tamis", small).to_dict()["micro_f1"] == 1
    assert tamis.train(data, test=small, preset="fast").to_dict()["micro_f1"] == 1
    tamis.predict("m.tamis", small, "out.csv")
    assert read("out.csv")[1][2] == read(small)[1][1]
    tamis.audit(data, "audit.csv", preset="fast")
    audited = pl.read_csv("audit.csv")
    assert (audited["suggested"] == audited["label"]).all()
    assert imported(data) == (120, 120, CLASSES)


def test_a_model_of_lists_is_scored_on_cells_in_any_style():
    trained({"text": texts(SEVERAL), "label": SEVERAL})
    for joiner in ("; ", "|"):
        small = joined("small.csv", [["art", "tax"]], joiner)
        assert tamis.evaluate("m.tamis", small).to_dict()["micro_f1"] == 1


def test_no_separator_makes_each_cell_a_class():
    data = joined("d.csv", SEVERAL)
    six = ["art", "art; law", "art; tax", "law", "law; tax", "tax"]
    assert classes(data, label_separator="none") == (six, False)
    assert tamis.evaluate("m.tamis", data).to_dict()["accuracy"] == 1
    assert imported(data, label_separator="none")[2] == six


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", ""), ("Yes", "No")]
)
def test_a_column_for_each_class(yes, no):
    header = ["comment", *CLASSES]
    data = write("d.csv", [header, *marked(SEVERAL, yes, no)])
    assert classes(data) == (CLASSES, True)
    small = write("small.csv", [header, *marked([["law"]], yes, no)])
    assert tamis.evaluate("m.tamis", small).to_dict()["micro_f1"] == 1
    tamis.predict("m.tamis", small, "out.csv")
    out = dict(zip(*read("out.csv"), strict=True))
    assert [out[f"prediction_{name}"] for name in CLASSES] == [no, yes, no]
    assert tamis.audit(data, preset="fast").flagged == 0
    assert imported(data) == (120, 120, CLASSES)


def test_a_corrected_indicator_changes_a_label_and_adds_no_row():
    rows = [["text", *CLASSES], *marked(SEVERAL)]
    imported(write("d.csv", rows))
    rows[1][3] = 1
    result = tamis.add(P, write("d.csv", rows))
    assert (result.added, result.copies, result.changed_labels) == (0, 0, 1)


def test_one_mark_in_every_row_makes_classes_that_exclude_each_other():
    frame = pl.DataFrame(marked(ONE_EACH, True, False), ["text", *CLASSES], orient="row")
    assert classes(frame) == (CLASSES, False)
    assert tamis.evaluate("m.tamis", joined("t.csv", ONE_EACH)).to_dict()["accuracy"] == 1
    assert tamis.predict("m.tamis", ["court judge"]).table["prediction_law"].to_list() == [True]


def test_zeros_say_no_class_and_blanks_say_nothing():
    rows = [*marked(ONE_EACH), ["hello", 0, 0, 0], ["unread", "", "", ""], ["hidden", -1, -1, -1]]
    result = trained(write("d.csv", [["text", *CLASSES], *rows]))
    assert (result.trained_rows, result.unlabelled_rows) == (91, 2)
    assert fitted_model(result.model).decision.multi_label


def test_missing_values_and_a_column_of_nothing_but_yes_add_no_class():
    rows = [[*row, "yes"] for row in (*marked(SEVERAL), ["unread", "NA", "NA", "NA"])]
    result = trained(write("d.csv", [["text", *CLASSES, "checked"], *rows]))
    assert (result.model.classes_.tolist(), result.unlabelled_rows) == (CLASSES, 1)


def test_indicators_beside_other_labels_are_asked_about(command):
    rows = [[("web", "mail")[n % 2], *row] for n, row in enumerate(marked(SEVERAL))]
    data = write("d.csv", [["channel", "text", *CLASSES], *rows])
    with pytest.raises(TamisError, match="--label channel, or --label art:tax"):
        trained(data)
    assert classes(data, label="art:tax") == (CLASSES, True)
    assert classes(data, label="art") == (["0", "1"], False)
    assert command("train", data, "--label", "art", "--label", "tax", "-o", "m.tamis").status == 0
    assert tamis.load("m.tamis").classes_.tolist() == ["art", "tax"]
    with pytest.raises(TamisError, match='"channel" of d.csv has "mail" and "web"'):  # noqa: RUF043
        trained(data, label=["channel", "art"])


def test_flags_and_votes_are_not_taken_for_classes():
    votes = [[text, *[n % 2] * 3] for n, text in enumerate(texts(ONE_EACH))]
    with pytest.raises(TamisError, match="If each is a class, give --label ann:cy"):
        trained(write("d.csv", [["text", "ann", "bo", "cy"], *votes]))
    flags = [[text, *(int(n % k == 0) for k in (5, 7, 11))] for n, (text, *_) in enumerate(votes)]
    assert imported(write("d.csv", [["text", "reply", "media", "quote"], *flags])) == (90, 0, [])


def test_a_file_to_score_needs_every_indicator():
    trained(write("d.csv", [["text", *CLASSES], *marked(SEVERAL)]))
    small = write("small.csv", [["text", "art", "law"], ["court judge", 0, 1]])
    with pytest.raises(TamisError, match='but "tax"'):
        tamis.evaluate("m.tamis", small)


def survey(top):
    pairs = zip(texts(ONE_EACH), ONE_EACH, strict=True)
    rows = [[100 + n, "2026-01-05", text, label] for n, (text, (label,)) in enumerate(pairs)]
    return [*top, *rows, ["Total", None, None, 90]]


QUALTRICS = [
    ["ResponseId", "StartDate", "Q1", "label"],
    ["Response ID", "Start Date", "What is it about?", "Theme"],
    [json.dumps({"ImportId": name}) for name in ("_recordId", "startDate", "QID1_TEXT", "label")],
]
SURVEYMONKEY = [
    ["Respondent ID", "Start Date", "What is it about?", "label"],
    [None, None, "Open-Ended Response", "Response"],
]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("top", [QUALTRICS, QUALTRICS[:2], SURVEYMONKEY])
def test_headings_and_totals_are_kept_in_output_and_read_nowhere(top, ending):
    data = write(f"d.{ending}", rows := survey(top))
    result = trained(data)
    assert result.model.classes_.tolist() == CLASSES
    assert (result.trained_rows, result.unlabelled_rows) == (90, 0)
    assert tamis.evaluate("m.tamis", data).to_dict()["accuracy"] == 1
    assert imported(data) == (90, 90, CLASSES)
    tamis.predict("m.tamis", data, "out.csv")
    out = read("out.csv")
    assert [row[:4] for row in out] == [[str(cell or "") for cell in row] for row in rows]
    assert [row[4] for row in out[1:]] == [""] * (len(top) - 1) + CLASSES * 30 + [""]
    assert classes("out.csv", label="label") == (CLASSES, False)


def test_a_pandas_frame_of_a_survey_is_read_as_its_file_is():
    frame = pd.read_csv(write("d.csv", survey(QUALTRICS)))
    assert classes(frame) == (CLASSES, False)
    assert tamis.predict("m.tamis", frame).table["prediction"].count() == 90


def test_each_shard_has_its_own_headings_and_totals():
    for name in ("a.csv", "b.csv"):
        write(name, survey(QUALTRICS))
    result = trained("*.csv")
    assert (result.trained_rows, result.model.classes_.tolist()) == (180, CLASSES)
    assert tamis.predict("m.tamis", "*.csv").table["prediction"].count() == 180


def test_the_classes_under_a_merged_heading_are_named_by_the_second_row():
    rows = [[n, *row] for n, row in enumerate(marked(SEVERAL, "x", None))]
    book = openpyxl.load_workbook(
        write("d.xlsx", [["id", "text", "Topics"], [None, None, *CLASSES], *rows])
    )
    for cells in ("A1:A2", "B1:B2", "C1:E1"):
        book.active.merge_cells(cells)
    book.save("d.xlsx")
    assert classes("d.xlsx") == (CLASSES, True)
    assert imported("d.xlsx") == (120, 120, CLASSES)


def test_surveymonkeys_checkboxes_are_a_column_for_each_class():
    top = [["Respondent ID", "Why?", "Topics", "", ""], ["", "Open-Ended Response", *CLASSES]]
    rows = [
        [n, text, *(name if name in row else "" for name in CLASSES)]
        for n, (text, row) in enumerate(zip(texts(SEVERAL), SEVERAL, strict=True))
    ]
    assert classes(write("d.csv", top + rows)) == (CLASSES, True)
    assert tamis.evaluate("m.tamis", "d.csv").to_dict()["micro_f1"] == 1


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_headings_over_groups_of_columns_are_written_back(ending):
    top = [["Ticket", None, "Coding", None], ["id", "text", "label", "coder"]]
    pairs = zip(texts(ONE_EACH), ONE_EACH, strict=True)
    rows = [[n + 1, text, label, "Ann"] for n, (text, (label,)) in enumerate(pairs)]
    data = write(f"d.{ending}", top + rows)
    assert classes(data) == (CLASSES, False)
    tamis.predict("m.tamis", data, f"out.{ending}")
    out = read("out.csv") if ending == "csv" else openpyxl.load_workbook("out.xlsx").active.values
    assert [[str(cell or "") for cell in row[:5]] for row in out][:4] == [
        ["Ticket", "", "Coding", "", ""],
        ["id", "text", "label", "coder", "prediction"],
        ["1", rows[0][1], "art", "Ann", "art"],
        ["2", rows[1][1], "law", "Ann", "law"],
    ]


def test_a_few_questions_over_many_choices_are_the_header():
    choices = [f"choice {letter}" for letter in "abcdefgh"]
    top = [
        ["Respondent ID", "Why?", "Topic", "Rate these", *[""] * 7],
        ["", "Open-Ended Response", "Response", *choices],
    ]
    pairs = zip(texts(ONE_EACH), ONE_EACH, strict=True)
    rows = [[n, text, label, *[n % 5] * 8] for n, (text, (label,)) in enumerate(pairs)]
    assert imported(write("d.csv", top + rows)) == (90, 0, [])
    assert classes("d.csv", label="Topic") == (CLASSES, False)
    tamis.predict("m.tamis", "d.csv", "out.csv")
    assert [row[:4] for row in read("out.csv")[:2]] == [row[:4] for row in top]


def test_duplicates_whose_indicators_differ_are_kept():
    rows = [["text", *CLASSES], ["same words", 1, 0, 0], ["same words", 0, 1, 0]]
    assert tamis.prepare(write("d.csv", rows + rows[1:]), dedupe=True).table.height == 2


def hugging_face(name, lists, labels, feature):
    features = {"text": {"dtype": "string", "_type": "Value"}, "label": feature}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pl.DataFrame({"text": texts(lists), "label": labels}).write_parquet(name, metadata=metadata)
    return name


CLASS_LABEL = {"names": CLASSES, "_type": "ClassLabel"}


def test_class_label_numbers_have_names_and_minus_one_has_none():
    numbers = [-1] + [n % 3 for n in range(1, 90)]
    data = hugging_face("d.parquet", ONE_EACH, numbers, CLASS_LABEL)
    result = trained(data)
    assert (result.model.classes_.tolist(), result.unlabelled_rows) == (CLASSES, 1)
    assert imported(data) == (90, 89, CLASSES)
    plain = write("t.csv", [("text", "label"), ("court judge", 1), ("levy", -1)])
    assert tamis.evaluate("m.tamis", plain).to_dict()["accuracy"] == 1
    trained({"text": texts(ONE_EACH), "label": [0, 1, 2] * 30})
    assert tamis.evaluate("m.tamis", data).to_dict()["accuracy"] == 1
    with pytest.raises(TamisError, match="class number 3, but only 3 class names"):
        trained(hugging_face("d.parquet", ONE_EACH, [1, 2, 3] * 30, CLASS_LABEL))


@pytest.mark.parametrize(
    "feature", [{"feature": CLASS_LABEL, "_type": "Sequence"}, [CLASS_LABEL]], ids=["dict", "list"]
)
def test_a_sequence_of_class_labels(feature):
    numbers = [[-1], *([CLASSES.index(name) for name in row] for row in SEVERAL[1:])]
    result = trained(hugging_face("d.parquet", SEVERAL, numbers, feature))
    assert (result.model.classes_.tolist(), result.unlabelled_rows) == (CLASSES, 1)
    assert result.model.predict(["paint canvas court judge"])[0] == ["art", "law"]


def test_shards_may_number_their_classes_differently():
    hugging_face("a.parquet", ONE_EACH, [0, 1, 2] * 30, CLASS_LABEL)
    hugging_face("b.parquet", ONE_EACH, [2, 1, 0] * 30, CLASS_LABEL | {"names": CLASSES[::-1]})
    trained("*.parquet")
    assert tamis.evaluate("m.tamis", "*.parquet").to_dict()["accuracy"] == 1


@pytest.mark.parametrize("kind", ["cells", "indicators", "survey"])
def test_streamed_training_reads_labels_alike_when_the_first_rows_mislead(kind, monkeypatch):
    monkeypatch.setattr(out_of_core, "_MEMORY_PER_TEXT_BYTE", 10**9)
    for name, lists in (("a.csv", ONE_EACH), ("b.csv", SEVERAL)):
        if kind == "cells":
            joined(name, lists)
        else:
            write(
                name,
                survey(QUALTRICS) if kind == "survey" else [["text", *CLASSES], *marked(lists)],
            )
    whole, streamed = trained("*.csv"), trained("*.csv", memory="400MB")
    assert any(note.startswith("Streamed") for note in streamed.notes)
    assert fitted_model(streamed.model).label_source == fitted_model(whole.model).label_source
    assert streamed.model.classes_.tolist() == CLASSES
    assert fitted_model(streamed.model).decision.multi_label == (kind != "survey")
    assert streamed.trained_rows == whole.trained_rows


def test_added_labels_take_the_spelling_of_the_projects_classes():
    imported(joined("d.csv", ONE_EACH))
    more = [{"text": "one", "label": "**Tax.**"}, {"text": "two", "label": "law|art"}]
    assert imported(more) == (92, 92, CLASSES)


def screened(column, cells):
    titles = [f"Paper {n}" for n in range(len(cells))]
    return {"Title": titles, "Abstract": texts(ONE_EACH[: len(cells)]), column: cells}


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("Included", ["I", "E", "E", "D"]),
        ("included", ["yes", "No", "no", None]),
        ("label_included", ["1.0", "0.0", "0", "-1"]),
        ("include", ["Include", "Exclude", "Exclude", "#N/A"]),
        ("included_flag", [1, 0, 0, -1]),
    ],
)
def test_a_column_of_decisions_sets_the_goal_find(column, cells):
    result = tamis.add(P, screened(column, cells))
    assert (result.goal, result.classes, result.labelled) == ("find", ["relevant", "irrelevant"], 3)
    assert TableReader().read_all(P)[0]["label"].to_list()[:2] == ["relevant", "irrelevant"]


def test_decisions_in_a_label_column_of_references_keep_their_words():
    result = tamis.add(P, screened("label", ["yes", "no", "no", "-1"]))
    assert (result.goal, result.classes, result.labelled) == ("find", ["no", "yes"], 3)
    assert tamis.add("q.tamis.db", {"text": ["a", "b"], "label": ["yes", "no"]}).goal == "teach"


def test_asreviews_minus_one_is_no_class_in_training():
    assert classes(screened("included", [1, 0, -1] * 30)) == ([0, 1], False)


@pytest.mark.parametrize(
    "damage",
    [{"marks": [1]}, {"marks": [[], 0]}, {"brackets": "["}, {"indicators": []}, {"names": [1]}],
)
def test_a_model_with_a_damaged_label_style_is_refused(damage):
    model = trained(joined("d.csv", SEVERAL)).fitted
    damaged = replace(model, label_source=replace(model.label_source, **damage))
    to_classifier(damaged).save("m.tamis")
    with pytest.raises(TamisError, match="damaged"):
        tamis.load("m.tamis")
