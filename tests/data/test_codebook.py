"""Reading codebooks as people save them."""

import polars as pl
import pytest
import xlsxwriter

from tamis.data.codebook import codebook_table, match_classes
from tamis.data.codebook_entry import CodebookEntry
from tamis.data.writer import write_table
from tamis.datasets.codebook import open_codebook
from tamis.errors import TamisError

BILLING = CodebookEntry("billing", description="Invoices and refunds")


def read(tmp_path, text, name="codes.csv", encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding)
    return open_codebook(tmp_path / name, [])


@pytest.mark.parametrize(
    "header",
    [
        *("label,description", "Code,Definition", "Category Name,Meaning", "name,notes"),
        *("Classes,Descriptions", "ClassName,class_definition", "Kategorie,Beschreibung"),
    ],
)
def test_columns_are_found_by_their_usual_names(tmp_path, header):
    assert read(tmp_path, f"{header}\nbilling,Invoices and refunds\n") == [BILLING]


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("SOC Code,SOC Title\n011,Chief\n", CodebookEntry("011", "Chief")),
        ("Code,Label\n7,Late\n", CodebookEntry("7", "Late")),
        ("Category,Subcategory\nmoney,fees\n", CodebookEntry("fees", parent="money")),
        ("label,examples\na,one; two\n", CodebookEntry("a", examples=("one", "two"))),
        ("label,Example 1,Example 2\na,x; y,z\n", CodebookEntry("a", examples=("x; y", "z"))),
        ("label,example\na,one\n,two\na,one\n", CodebookEntry("a", examples=("one", "two"))),
        ("label,Negative examples\na,one\n", CodebookEntry("a")),
    ],
)
def test_layouts(tmp_path, text, entry):
    assert read(tmp_path, text) == [entry]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "billing,Invoices and refunds\nlogin,Passwords\n"),
        ("a.txt", "billing: Invoices and refunds\nlogin: Passwords\n"),
        ("a.json", '{"billing": "Invoices and refunds", "login": "Passwords"}'),
    ],
)
def test_labels_with_definitions_need_no_header(tmp_path, name, text):
    assert read(tmp_path, text, name) == [BILLING, CodebookEntry("login", description="Passwords")]


def test_a_european_csv_and_a_plain_list_are_read(tmp_path):
    entries = read(
        tmp_path, "Code;Définition\ncafé;Du café, du thé\nété;Très chaud\n", "a.csv", "cp1252"
    )
    assert entries[0] == CodebookEntry("café", description="Du café, du thé")
    labels = [entry.label for entry in read(tmp_path, "billing\ndelivery\n", "a.txt")]
    assert labels == ["billing", "delivery"]
    assert [entry.label for entry in read(tmp_path, "billing\ndelivery\n")] == labels


def test_a_workbook_is_read_from_its_codebook_sheet_below_a_title(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "study.xlsx") as workbook:
        workbook.add_worksheet("Data").write_column(0, 0, ["text", "hello"])
        sheet = workbook.add_worksheet("Codebook")
        rows = [["Our codes"], [], ["Code", "Name", "Definition"], [1, "a", "x"], [2, "b", "y"]]
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    entries = open_codebook(tmp_path / "study.xlsx", [])
    assert entries == [CodebookEntry("1", "a", "x"), CodebookEntry("2", "b", "y")]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_written_codebook_reads_back_the_same(tmp_path, suffix):
    entries = [
        CodebookEntry("01", "=first", "Two\nlines", ("a; b",), "0"),
        CodebookEntry("NA", examples=("- dash", "c | d")),
    ]
    write_table([codebook_table(entries)], tmp_path / f"codes.{suffix}")
    assert open_codebook(tmp_path / f"codes.{suffix}", []) == entries


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour,size\nred,big\n", "no column of classes"),
        ("label,description\na,one\na,two\n", "twice"),
        ("label,description\na,one\n,two\n", "has nothing under"),
    ],
)
def test_an_unclear_codebook_is_refused(tmp_path, text, message):
    with pytest.raises(TamisError, match=message):
        read(tmp_path, text)


def test_entries_match_classes_by_spelling_or_else_by_name():
    entries = open_codebook(pl.DataFrame({"code": ["01", "02"], "name": ["Fees", "Late"]}), [])
    assert [entry.label for entry in match_classes(entries, ["1"])] == ["1", "02"]
    assert [entry.label for entry in match_classes(entries, ["fees"])] == ["fees", "Late"]
