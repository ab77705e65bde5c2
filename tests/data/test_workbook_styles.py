"""Cells of a workbook come back with their types, number formats and links."""

import datetime
import re
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

import tamis
from tamis.data.formats import xlsx_writer

DAY = datetime.datetime(2024, 3, 5)
MIXED = [12.5, "n/a", DAY, True, "007", datetime.time(9, 30), DAY.replace(hour=8), "=1+1", 1e20]
COLUMNS = ["n", "zip", "share", "mixed", "day", "page", "message", "topic"]


def make_book(path, rows, start=0):
    """Under a title, and with every row's formats and links different from its neighbours'."""
    book = openpyxl.Workbook()
    book.active.title = "Cover"
    book.active.append(["Tickets"])
    sheet = book.create_sheet("Tickets")
    sheet.append(["Report of 2024"])
    sheet.append([])
    sheet.append(COLUMNS)
    for n, (message, topic) in enumerate(rows, start):
        sheet.append([n, 2246 + n, 0.46, MIXED[n % len(MIXED)], DAY, "open", message, topic])
        _, code, share, mixed, day, page, *_ = sheet[sheet.max_row]
        code.number_format = "00000"
        share.number_format = ("0%", "0.00%", "[$€-407]#,##0.00", "General")[n % 4]
        day.number_format = ("d mmm yyyy", "mm-dd-yy")[n % 2]
        if mixed.data_type == "f":
            mixed.data_type = "s"
        if n % 3:
            page.hyperlink = f"https://help.example/t?id={n}&a=b"
        if n % 5 == 0:
            code.hyperlink = f"mailto:user{n}@example.org"
    book.save(path)
    return path


def looks(path, header_row=1):
    """For each row, its number `n` and what its cells hold, show and link to."""
    header, *rows = openpyxl.load_workbook(path).worksheets[-1].iter_rows(min_row=header_row)
    names = [cell.value for cell in header]
    found = []
    for row in rows:
        cells = dict(zip(names, row, strict=True))
        seen = [
            (one.value, one.data_type, one.number_format, one.hyperlink and one.hyperlink.target)
            for one in map(cells.get, COLUMNS[:6])
        ]
        found.append((cells["n"].value, seen))
    return found


def assert_alike(output, *inputs):
    before = dict(pair for path in inputs for pair in looks(path, 3))
    after = [(n, cells) for n, cells in looks(output) if n in before]
    assert after
    assert after == [(n, before[n]) for n, _ in after]
    return [n for n, _ in after]


@pytest.fixture
def book(ticket_frame, folder):
    return make_book(folder / "in.xlsx", ticket_frame.head(90).rows())


def test_predict_keeps_formats_types_and_links(model, book):
    tamis.predict(model, book, "out.xlsx")
    assert assert_alike("out.xlsx", book) == list(range(90))
    assert dict(looks("out.xlsx"))[1][1:3] == [
        (2247, "n", "00000", None),
        (0.46, "n", "0.00%", None),
    ]


def test_kept_rows_keep_their_own_styles(model, book, ticket_frame):
    result = tamis.predict(model, book, "out.xlsx", keep=ticket_frame["topic"][5])
    assert 0 < len(assert_alike("out.xlsx", book)) == result.kept < 45


def test_shards_keep_their_styles_joined_and_apart(model, book, ticket_frame):
    second = make_book(Path("in2.xlsx"), ticket_frame[90:110].rows(), 90)
    tamis.predict(model, [book, second], "out.xlsx")
    assert assert_alike("out.xlsx", book, second) == list(range(110))
    tamis.predict(model, [book, second], "parts/")
    assert len(assert_alike("parts/in2.xlsx", second)) == 20


def test_audit_keeps_styles_in_its_own_order(book):
    tamis.audit(book, "out.xlsx", text="message", label="topic", preset="fast")
    order = assert_alike("out.xlsx", book)
    assert sorted(order) == list(range(90)) != order


def test_prepare_keeps_the_styles_of_the_rows_that_stay(ticket_frame, folder):
    first, second, third = ticket_frame.head(3).rows()
    book = make_book(folder / "in.xlsx", [first, first, second, first, third])
    tamis.prepare(book, "out.xlsx", dedupe=True, text="message")
    assert assert_alike("out.xlsx", book) == [0, 2, 4]


def links_of(path):
    cells = openpyxl.load_workbook(path).active["B"][1:]
    return [one.hyperlink and (one.hyperlink.target, one.hyperlink.location) for one in cells]


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    with zipfile.ZipFile(path, "w") as package:
        for name, content in parts.items():
            is_sheet = name.endswith(("sheet1.xml", "content.xml"))
            package.writestr(name, re.sub(old, new, content) if is_sheet else content)


def test_links_of_every_kind_come_back_and_text_gains_none(folder):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text"])
        sheet.write_column(1, 0, range(1, 9))
        sheet.write_formula("B2", '=HYPERLINK("https://a.example/x","say ""hi""")', None, "one")
        sheet.write_formula("B3", '=HYPERLINK("https://a.example/"&A3,"two")', None, "two")
        sheet.write_formula("B4", '=HYPERLINK(CONCATENATE("https://a.example/",A4))', None, "3")
        sheet.write_formula("B5", '=HYPERLINK("https://a.example/"&LEFT(A5),"x")', None, "x")
        sheet.write_url("B6", "https://a.example/page#part", None, "<r>five</r>")
        sheet.write_url("B7", "external:paper.pdf", None, "=six()")
        sheet.write_url("B8", "internal:Sheet1!A1", None, "top")
        sheet.write_string("B9", "https://a.example/plain")
    tamis.prepare("in.xlsx", "out.xlsx")
    assert links_of("out.xlsx") == [
        ("https://a.example/x", None),
        ("https://a.example/2", None),
        ("https://a.example/3", None),
        None,
        ("https://a.example/page", "part"),
        ("paper.pdf", None),
        (None, "Sheet1!A1"),
        None,
    ]
    cells = openpyxl.load_workbook("out.xlsx").active["B"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert cells[6].value == "=six()"


def test_a_link_formula_that_was_filled_down_follows_its_row(folder):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text"])
        sheet.write_column(1, 0, [7, 8])
        sheet.write_formula("B2", '=HYPERLINK("https://a.example/"&$A2&"/"&A$2)', None, "one")
        sheet.write_formula("B3", "=SAME", None, "two")
    rewritten("in.xlsx", b"<f>SAME</f>", b'<f t="shared" si="0"/>')
    rewritten("in.xlsx", b"<f>", b'<f t="shared" ref="B2:B3" si="0">')
    tamis.prepare("in.xlsx", "out.xlsx")
    assert links_of("out.xlsx") == [
        ("https://a.example/7/7", None),
        ("https://a.example/8/7", None),
    ]


def test_cells_without_a_stated_position_keep_their_formats(folder):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "share"])
        sheet.write_column(1, 0, ["one", "two", "three"])
        sheet.write(1, 1, 0.5)
        sheet.merge_range("B3:B4", 0.25, book.add_format({"num_format": 9}))
    rewritten("in.xlsx", rb' r="[A-Z]*\d+"', b"")
    tamis.prepare("in.xlsx", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["B"][1:]
    assert [(c.value, c.number_format) for c in cells] == [(0.5, "General"), *[(0.25, "0%")] * 2]


def test_links_beyond_the_limit_of_a_sheet_become_formulas_of_constants(folder, monkeypatch):
    monkeypatch.setattr(xlsx_writer, "MAX_LINKS", 1)
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text"])
        sheet.write_column(1, 0, [1, 2])
        sheet.write_url("B2", "https://a.example/1", None, "one")
        sheet.write_url("B3", "https://a.example/2", None, '")&NOW()&("')
    tamis.prepare("in.xlsx", "out.xlsx")
    formula = openpyxl.load_workbook("out.xlsx").active["B3"].value
    assert formula == '=HYPERLINK("https://a.example/2",""")&NOW()&(""")'
    assert tamis.prepare("out.xlsx").table["text"].to_list() == ["one", '")&NOW()&("']


def test_export_keeps_the_styles_of_several_imports_when_sorted(book, ticket_frame):
    second = make_book(Path("in2.xlsx"), ticket_frame[90:110].rows(), 90)
    tamis.add("p.tamis.db", book, text="message", label="topic")
    # With text in the same columns, each becomes a column of text.
    tamis.add("p.tamis.db", [dict.fromkeys(COLUMNS, "007")])
    tamis.add("p.tamis.db", second)
    tamis.export("p.tamis.db", "out.xlsx", sort=True, predictions=False)
    order = assert_alike("out.xlsx", book, second)
    assert sorted(order) == list(range(110)) != order
    assert dict(looks("out.xlsx"))["007"] == [("007", "s", "General", None)] * 6


def test_outputs_made_from_a_project_keep_its_styles(model, book):
    tamis.add("p.tamis.db", book, text="message")
    tamis.add("q.tamis.db", "p.tamis.db")
    tamis.predict(model, "q.tamis.db", "out.xlsx")
    assert len(assert_alike("out.xlsx", book)) == 90


@pytest.mark.parametrize("ending", ["ods", "xls", "xlsx"])
def test_each_kind_of_workbook_keeps_its_formats_and_links(folder, ending):
    """LibreOffice saved the other two from the made-up .xlsx file."""
    tamis.prepare(Path(__file__).with_name("workbooks") / f"styles.{ending}", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    codes = [re.sub(r'[\\"]|\[\$|-407\]', "", cell.number_format).lower() for cell in cells]
    assert list(zip([cell.value for cell in cells], codes, strict=True)) == [
        (2246, "00000"),
        (0.46, "0%"),
        (0.46, "0.00%"),
        (219, "€#,##0.00"),
        (-5, "#,##0.00;(#,##0.00)"),
        (1200, "0.00e+00"),
        (3, "0.0 kg"),
        (DAY.replace(hour=9, minute=30), "d mmm yyyy"),
        (DAY.replace(hour=9, minute=30), "dd/mm/yy hh:mm"),
        (datetime.time(9, 30), "h:mm am/pm"),
        (datetime.timedelta(hours=30), "[h]:mm"),
        (7, "general"),
        (7, "general"),
        (0.5, "# ?/?"),
        (-4, "0;[red]-0"),
    ]
    assert links_of("out.xlsx")[:3] == [
        ("https://a.example/1?a=b", None),
        None,
        ("mailto:ana@example.org", None),
    ]


def test_rows_under_a_second_header_keep_their_styles_in_a_project(folder):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Progress", "text"])
        sheet.write_row(1, 0, ["Progress", "What do you think?"])
        sheet.write_row(2, 0, ['{"ImportId":"progress"}', '{"ImportId":"QID1_TEXT"}'])
        sheet.write_column(3, 0, [0.5, 1], book.add_format({"num_format": "0%"}))
        sheet.write_url("B4", "https://a.example/1", None, "It is good")
        sheet.write_string("B5", "It is bad")
    tamis.add("p.tamis.db", "in.xlsx")
    tamis.export("p.tamis.db", "out.xlsx")
    assert links_of("out.xlsx") == [("https://a.example/1", None), None]
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.number_format) for cell in cells] == [(0.5, "0%"), (1, "0%")]


def test_a_cell_merged_downwards_in_an_ods_file_holds_for_each_row(folder):
    path = Path(shutil.copy(Path(__file__).with_name("workbooks") / "styles.ods", folder))
    rewritten(path, b'(table:style-name="ce1")', rb'\1 table:number-rows-spanned="2"')
    assert tamis.prepare(path).table["value"][:3].to_list() == ["2246", "2246", "0.46"]
