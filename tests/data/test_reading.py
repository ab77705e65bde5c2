import csv
import datetime
import gzip
import io
import json

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis import TamisError
from tamis.data.formats import delimited, json_rows, parquet
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions

HEADER = ["id", "message", "team"]
ROWS = [
    ["007", "My café’s card, sadly; was “lost”", "NA"],
    ["008", 'She said "no"\nand left', "cards and cash"],
    ["009", "It cost €5 | more than agreed", "NA"],
    ["010", "Where is my new card now?", "cards and cash"],
    ["011", "Please close the account", "null"],
    ["012", "A fee appeared twice today", "null"],
]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(folder):
    def write_and_read(name, content=None, **options):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        frame = open_table(name, SourceOptions(**options)).read_all()
        return [frame.columns, *map(list, frame.rows())]

    return write_and_read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["a.csv", "A.TSV", "a.csv.gz"])
def test_separators_encodings_and_gzip(read, separator, encoding, name):
    content = as_csv(delimiter=separator).encode(encoding)
    assert read(name, gzip.compress(content) if "gz" in name else content) == [HEADER, *ROWS]


@pytest.mark.parametrize(
    "title",
    [
        "Tickets\n",
        "Tickets,,\n,,\n",
        "\n\nSupport tickets, all teams\nExported 2024-01-31\n\n",
        "Exported by,ann,2024-01-31\n",
        "Support,all teams,weekly\n\n",
        "# tickets, one a row, by team\n",
        "Report:,Tickets\nOwner:,Support\n\n",
        'The "big" export\n',
        "sep=,\n",
    ],
)
@pytest.mark.parametrize("header", [HEADER, ["id", "Text", "LABEL"]])
def test_title_rows_are_skipped(read, title, header):
    assert read("a.csv", title + as_csv([header, *ROWS])) == [header, *ROWS]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,label\ra,x\rb,y\r", [["text", "label"], ["a", "x"], ["b", "y"]]),
        ('text, label\n"a, b", x\nc, y\n', [["text", "label"], ["a, b", "x"], ["c", "y"]]),
        ("text,label,\na,x,\nb,y,\n", [["text", "label"], ["a", "x"], ["b", "y"]]),
        (",,\n,text,label\n,a,x\n", [["text", "label"], ["a", "x"]]),
        (",text\n0,a\n1,b\n", [["column_1", "text"], ["0", "a"], ["1", "b"]]),
        ("text,n,n\na,1,2\n", [["text", "n", "n_2"], ["a", "1", "2"]]),
        ("text,label\na\nb,y", [["text", "label"], ["a", None], ["b", "y"]]),
        (
            "text,label\na,x\n\nb,y\n\n,\n",
            [["text", "label"], ["a", "x"], [None, None], ["b", "y"]],
        ),
        (
            'text,label\n5" disk,x\n3" disk,y\n',
            [["text", "label"], ['5" disk', "x"], ['3" disk', "y"]],
        ),
        (
            'text,label\n"Hi" he said,x\nb,y\n',
            [["text", "label"], ['"Hi" he said', "x"], ["b", "y"]],
        ),
        ('text\tlabel\n"a\tx\nb"\ty\n', [["text", "label"], ['"a', "x"], ['b"', "y"]]),
        (
            "text;amount\na, b;1,5\nc, d;2,5\n",
            [["text", "amount"], ["a, b", "1,5"], ["c, d", "2,5"]],
        ),
        ("text\nyes, please\n\nno, thanks\n", [["text"], ["yes, please"], [None], ["no, thanks"]]),
        ("Where is my card?\nIt is lost\n", [["column_1"], ["Where is my card?"], ["It is lost"]]),
        (
            "hi there,x\nbye now,y\nok,x\nno,y\n",
            [
                ["column_1", "column_2"],
                ["hi there", "x"],
                ["bye now", "y"],
                ["ok", "x"],
                ["no", "y"],
            ],
        ),
        (
            "word,kind\ncat,x\ntitle,y\ndog,x\nbody,y\n",
            [["word", "kind"], ["cat", "x"], ["title", "y"], ["dog", "x"], ["body", "y"]],
        ),
        (
            "word,kind\ntitle,y\ncat,x\ndog,x\nbody,y\n",
            [["word", "kind"], ["title", "y"], ["cat", "x"], ["dog", "x"], ["body", "y"]],
        ),
        (
            "id,message\n\n1,ok\n2,fine\n",
            [["id", "message"], [None, None], ["1", "ok"], ["2", "fine"]],
        ),
        (
            "message,team\n\nhello,x\n\nbye now,y\n",
            [["message", "team"], [None, None], ["hello", "x"], [None, None], ["bye now", "y"]],
        ),
        (
            "Q1: Why did you leave in 2024?,code\nprice,a\nslow staff,b\n",
            [["Q1: Why did you leave in 2024?", "code"], ["price", "a"], ["slow staff", "b"]],
        ),
        ("text,label\n#a,x\nb\0c,y\n", [["text", "label"], ["#a", "x"], ["b\0c", "y"]]),
        ("text,^a$,*\nx,y,z\n", [["text", "^a$", "*"], ["x", "y", "z"]]),
        ("text,label\n", [["text", "label"]]),
    ],
)
def test_csv_as_people_type_it(read, content, expected):
    assert read("a.csv", content) == expected


@given(
    st.lists(st.lists(st.text(',;\t"\r\n aé中', max_size=6), min_size=2, max_size=2), max_size=12),
    st.sampled_from(",;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 60),
)
def test_whatever_a_csv_writer_writes_is_read_back(
    read, monkeypatch, cells, separator, quoting, block
):
    monkeypatch.setattr(delimited, "BATCH_BYTES", block)
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 3)
    rows = [["id", "text", "label"], *([str(n), *row] for n, row in enumerate(cells))]
    content = as_csv(rows, delimiter=separator, quoting=quoting)
    assert read("a.csv", content, encoding="utf-8") == [
        [cell or None for cell in row] for row in rows
    ]


def test_an_encoding_that_shows_only_late_in_a_large_file(read):
    content = "text,label\n" + "plain words,a\n" * 400_000 + "naïve “café”,b\n"
    assert read("a.csv", content.encode("cp1252"))[-1] == ["naïve “café”", "b"]


@pytest.mark.parametrize("offset", range(4))
def test_a_character_cut_by_the_end_of_the_sample(read, offset):
    rows = read("a.txt", "x" * offset + "中文😀\n" * 20_000)
    assert rows[-1] == ["中文😀"]


@pytest.mark.parametrize(
    ("text", "encoding"), [("Моя карта не работает", "cp1251"), ("我的银行卡不能用了", "gb18030")]
)
def test_other_scripts_are_not_taken_for_western_ones(read, text, encoding):
    assert read("a.csv", f"text,label\n{text},a\n".encode(encoding))[1] == [text, "a"]


@pytest.mark.parametrize(
    "text", ["\x1b[31mred\x1b[0m é", "%PDF-1.4 is old", '<meta charset="cp1252"> é']
)
def test_utf8_is_read_whatever_it_looks_like(read, text):
    assert read("a.txt", text)[1] == [text]


def test_options_override_what_is_found(read):
    content = "a:b\nPříliš:1\nkůň:2\n".encode("cp1250")
    assert read("a.csv", content, encoding="cp1250", separator=":", header_row=2) == [
        ["Příliš", "1"],
        ["kůň", "2"],
    ]
    assert read("b.csv", "text,label\n", header_row=0) == [
        ["column_1", "column_2"],
        ["text", "label"],
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "Alice\nBob\nCarol\n", '"Alice" in a.csv could be a header or the first text'),
        ("a.csv", "\n \n,,\n", "is empty"),
        ("a.csv", b"\xef\xbb\xbf", "is empty"),
        ("a.csv", "text,label\na,x\nb, c,y\n", 'Line 3 of a.csv has "y" outside the 2 columns'),
        ("a.csv", 'text,label\na,x\n"b,y\nc,z\n', "Line 3 of a.csv has a quote"),
        ("a.csv", "text,label\n" + "é,x\n" * 30_000, None),
        ("a.csv", bytes(range(256)) * 9, "is binary data"),
        ("a.csv.gz", gzip.compress(b"text,label\n" * 999, mtime=0)[:-20], "cut-off gzip"),
        ("a.xlsx", b"PK\x03\x04 and no more", "cannot be opened as a workbook"),
        ("a.parquet", b"PAR1 and no more", "cannot be read as Parquet"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b"\n', "Line 3 of a.jsonl is not valid JSON"),
        ("a.json", "[1, 2]", "not objects"),
        ("a.json", "[]", "is empty"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', "several lists"),
        ("a.tamis", b"PK\x03\x04", "is a model"),
        ("missing.csv", None, "no file missing.csv"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_their_cause(read, name, content, message):
    if message is None:
        content, message = content.encode() + b"caf\xe9,x\n", "not valid utf-8 text near .*caf"
    with pytest.raises(TamisError, match=message):
        read(name, content)


def test_excel_with_a_title_and_a_cover_sheet(read):
    table = [["Tickets"], [], [None, *HEADER], *([None, *row] for row in ROWS)]
    workbook("a.xlsx", about=[["Read me first"]], data=table, spare=[])
    assert read("a.xlsx") == [HEADER, *ROWS]


def test_excel_keeps_types_and_loses_nothing_from_mixed_columns(read):
    day, time = datetime.date(2024, 1, 31), datetime.datetime(2024, 2, 1, 9, 30)
    rows = [
        ["a", 1, 1.5, 7, day, day, True],
        [5, 2, 2, "NA", day, time, False],
        ["#N/A", *[None] * 6],
    ]
    workbook("a.xlsx", data=[["text", *"bcdefg"], *rows])
    assert read("a.xlsx")[1:] == [
        ["a", 1, 1.5, "7", day, datetime.datetime(2024, 1, 31), True],
        ["5", 2, 2.0, "NA", day, time, False],
        ["#N/A", *[None] * 6],
    ]


def test_a_label_merged_over_several_rows_holds_for_each(read):
    book = openpyxl.Workbook()
    for row in (["Tickets"], ["text", "label"], ["a", "x"], ["b"], ["c", "y"]):
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4", "F8:F9"):
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    assert read("a.xlsx") == [["text", "label"], ["a", "x"], ["b", "x"], ["c", "y"]]


def test_a_header_may_share_its_name_with_a_class(read):
    rows = [["message", "spam"], *([row[1], "spam"] for row in ROWS)]
    assert read("a.csv", as_csv(rows)) == rows


def test_several_tables_in_a_workbook_must_be_chosen_from(read):
    workbook("a.xlsx", May=[HEADER, *ROWS[:3]], June=[HEADER, *ROWS[3:]])
    with pytest.raises(TamisError, match=r'"May" and "June".*--sheet'):
        read("a.xlsx")
    assert read("a.xlsx", sheet="june") == [HEADER, *ROWS[3:]]
    with pytest.raises(TamisError, match='no sheet "July"'):
        read("a.xlsx", sheet="July")


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table"])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_as_pandas_writes_it(read, orient, indent):
    index = {} if orient == "columns" else {"index": False}
    content = pd.DataFrame(ROWS, columns=HEADER).to_json(orient=orient, indent=indent, **index)
    assert read("a.json", content) == [HEADER, *ROWS]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.ndjson.gz"])
def test_json_lines(read, name):
    content = "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n\n" for row in ROWS)
    content = content.encode("utf-8-sig")
    assert read(name, gzip.compress(content) if "gz" in name else content) == [HEADER, *ROWS]


def test_json_lines_whose_keys_and_types_change_between_batches(read, monkeypatch):
    monkeypatch.setattr(json_rows, "BATCH_BYTES", 1)
    content = '{"id": 1, "tags": [], "x": NaN}\n{"id": "007", "tags": ["a"], "late": 2.5}\n'
    assert read("a.jsonl", content) == [
        ["id", "tags", "x", "late"],
        ["1", [], None, None],
        ["007", ["a"], None, 2.5],
    ]


def test_parquet_in_batches_under_a_name_like_a_pattern(read, monkeypatch):
    monkeypatch.setattr(parquet, "_MIN_BATCH_ROWS", 2)
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet("a[1].parquet")
    assert read("a[1].parquet") == [HEADER, *ROWS]


def test_plain_lines_keep_blanks_commas_and_quotes(read, monkeypatch):
    monkeypatch.setattr("tamis.data.source.BATCH_BYTES", 3)
    content = 'one, two\r\n\r\n"thrée\u2028, four\nlast, line'
    assert read("a.txt", content) == [
        ["text"],
        ["one, two"],
        [""],
        ['"thrée\u2028, four'],
        ["last, line"],
    ]


def test_excels_unicode_text_is_a_table(read):
    assert read("a.txt", as_csv(delimiter="\t").encode("utf-16")) == [HEADER, *ROWS]


def test_fasttext_lines(read):
    assert read("a.txt", "__label__a one, two\nthree __label__B\n") == [
        ["text", "label"],
        ["one, two", "a"],
        ["three", "B"],
    ]
    assert read("b.train", "__label__a __label__b one\n\n__label__a two\nthree\n")[1:] == [
        *(["one", ["a", "b"]], ["", None], ["two", ["a"]], ["three", []])
    ]


def test_a_folder_per_class(read, folder):
    files = {
        "spam/1.txt": "meet at the café\nnow".encode("cp1252"),
        "not spam/2": b"hello",
        "spam/a.parquet": b"\0",
        "spam/.DS_Store": b"\0",
        "README.md": b"about",
        "spam/0.txt": b"",
    }
    for name, content in files.items():
        (folder / "mail" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "mail" / name).write_bytes(content)
    assert read("mail") == [
        ["file", "text", "label"],
        ["README.md", "about", None],
        ["not spam/2", "hello", "not spam"],
        ["spam/0.txt", "", "spam"],
        ["spam/1.txt", "meet at the café\nnow", "spam"],
    ]


def test_colour_codes_do_not_affect_encoding_detection(folder, examples):
    rows = (examples / "checked.csv").read_bytes().decode("ascii", "ignore").splitlines()[:41]
    (folder / "a.csv").write_text("\n".join([*rows, "1,\x1b[31mred\x1b[0m,a\n"]))
    assert open_table("a.csv", SourceOptions()).source.encoding() == "utf-8-sig"
