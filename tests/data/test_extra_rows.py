"""Further rows of a header, and rows of totals, are told from records."""

import pytest

from tamis.data.extra_rows import record_rows
from tamis.data.reading import open_table
from tamis.data.source import ReadOptions

TEXTS = [f"my card number {word} has not come yet" for word in "abcdefghijkl"]


@pytest.fixture
def extra_rows(tmp_path):
    """The places of the rows that are no records, among rows made from `record`."""

    def find(top, record, bottom=()):
        rows = [
            record.format(n=n + 1, text=text, label=("lost", "late")[n % 2], bit=n % 2)
            for n, text in enumerate(TEXTS)
        ]
        (path := tmp_path / "d.csv").write_text("\n".join([*top, *rows, *bottom]) + "\n")
        table = open_table(path, ReadOptions())
        return (~record_rows(table.whole(), table.source.subheaders)).arg_true().to_list()

    return find


@pytest.mark.parametrize(
    ("top", "record"),
    [
        (
            ["Q1,code", "Why?,Theme", '"{""ImportId"":""QID1""}","{""ImportId"":""code""}"'],
            "{text},{label}",
        ),
        (
            ["StartDate,Progress,Q1", "Start Date,Progress,What went wrong? Please explain."],
            "2026-01-05 10:00:00,100,{text}",
        ),
        (["V1,V8,V9,Q1", "ResponseID,StartDate,EndDate,Why?"], "R_{n},1/5/2026,1/5/2026,{text}"),
        (
            ["Respondent ID,Collector ID,Why?,Topic", ",,Open-Ended Response,Response"],
            "10{n},77,{text},{label}",
        ),
        (
            ["Respondent ID,Collector ID,Pourquoi ?,Sujet", ",,Texte,Réponse"],
            "1{n},7,{text},{label}",
        ),
        (["id,text,Topics,,", ",,lost,late,other"], "{n},{text},{bit},0,1"),
        (["id,text,Coding,", "id,text,theme,coder"], "{n},{text},{label},Ann"),
        (
            ["Start Date,Finished,Q1,code", "Start Date,Finished,Why?,code"],
            "1/5/26,True,{text},{label}",
        ),
        (["Number,Comment,Coding,", "Number,Comment,theme,coder"], "{n},{text},{label},Ann"),
        (["text,Coding,", ",theme,coder"], "{text},{label},Ann"),
    ],
)
def test_further_rows_of_a_header_are_no_records(extra_rows, top, record):
    assert extra_rows(top, record) == list(range(len(top) - 1))


@pytest.mark.parametrize(
    ("top", "record"),
    [
        (["text,stars,price", "Great,n/a,unknown"], "{text},{bit},{n}"),
        (["id,text,label", ",Help,rare"], "{n},{text},{label}"),
        (["id,age,text,label", "x,old,Help,late"], "{n},{n},{text},{label}"),
        (["text,late", "Help,late"], "{text},{label}"),
        (["text,spam", "Win now,spam"], "{text},ham"),
        (["text,label", "total,1"], "{text},{bit}"),
        (["id,text,label", "0,Total,"], "{n},{text},{label}"),
        (["text,label", "How much is it in all?,Total"], "{text},{label}"),
        (["text,stars,label", "what is the total,1,"], "{text},{bit},{label}"),
    ],
)
def test_an_odd_first_record_is_a_record(extra_rows, top, record):
    assert extra_rows(top, record) == []


@pytest.mark.parametrize(
    ("header", "record", "totals"),
    [
        ("text,label", "{text},{label}", ["Total,12"]),
        ("text,label", "{text},{bit}", ["TOTAL:,6"]),
        ("text,label", "{text},{label}", ["12,Total"]),
        ("text,label", "{text},{label}", ["Total,12 tickets", "Total,n = 12", "Total,Total"]),
        ("text,label", "{text},{label}", [",Grand Total"]),
        ("text,label", "{text},{label}", ["Total (12 rows),"]),
        ("id,text,label,sum", "{n},{text},{label},{n}", ["Summe,,,78", "Anzahl,,,12"]),
        ("id,text,label,sum", "{n},{text},{label},{n}", [",,late Total,42", ",,合計,#REF!"]),
        ("text,a,b,c", "{text},{bit},0,{bit}", ["Total,6,0,6"]),
    ],
)
def test_totals_are_no_records(extra_rows, header, record, totals):
    assert extra_rows([header], record, totals) == [12 + row for row in range(len(totals))]


@pytest.mark.parametrize(
    ("header", "record", "last"),
    [
        ("text,label", "{text},{bit}", "total,1"),
        ("text,label", "{text},{label}", "Total,late"),
        ("id,text", "{n},{text}", "13,total"),
        ("text,id", "{text},{n}", "total,13"),
    ],
)
def test_the_text_total_is_a_record(extra_rows, header, record, last):
    assert extra_rows([header], record, [last]) == []


def test_an_empty_line_may_part_the_rows_of_a_header(extra_rows):
    top = ["Q1,code", "Why?,Theme", "", '"{""ImportId"":""QID1""}",']
    assert extra_rows(top, "{text},{label}") == [0, 2]
