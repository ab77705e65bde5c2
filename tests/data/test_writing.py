import csv
import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from tamis import TamisError
from tamis.data.files import check_output
from tamis.data.formats import xlsx_writer
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions
from tamis.data.writer import write_table

pytestmark = pytest.mark.usefixtures("folder")

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "- see below", "-1+cmd|' /C calc'!A0"]
HARMLESS = ["-5", "+3.2", "-1,5", "-1e-5", "-12%", "007", "a=b", "-", "+", "'x", "a\rb"]


def csv_cells(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return [row[0] for row in csv.reader(file)]


def test_csv_guards_formulas_but_not_numbers():
    frame = pl.DataFrame({"=name": FORMULAS + HARMLESS})
    write_table([frame], "safe.csv")
    assert csv_cells("safe.csv") == ["'=name", *("'" + cell for cell in FORMULAS), *HARMLESS]
    write_table([frame], "raw.csv", raw=True)
    assert csv_cells("raw.csv") == ["=name", *FORMULAS, *HARMLESS]


def test_excel_text_is_string_cells():
    texts = [
        *FORMULAS,
        *HARMLESS[:-1],
        "{=A1}",
        "https://example.org",
        "<r><t>x</t></r>",
        "<r>&</r>",
    ]
    write_table([pl.DataFrame({"=name": texts})], "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_excel_keeps_numbers_and_dates_and_spells_out_what_it_would_round():
    day = datetime.datetime(2024, 1, 31)
    frame = pl.DataFrame(
        {"n": [7, 12345678901234567], "x": [0.5, float("inf")], "d": [day, day.replace(1850)]}
    )
    write_table([frame], "out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[1:] == [
        (7, 0.5, day),
        ("12345678901234567", "inf", "1850-01-31 00:00:00"),
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.XLSX", "a.parquet", "a.json", "a.jsonl"])
def test_batches_come_back_whole(name):
    frame = pl.DataFrame({"id": ["007", "1.50", "NA"], "text": ['a,"b"\nc', None, "é\t中_x0041_"]})
    write_table([frame[:1], frame[:0], frame[1:]], name)
    assert open_table(name, SourceOptions()).read_all().equals(frame)
    assert [path.name for path in Path().iterdir()] == [name]


def test_lists_and_objects_become_json_in_csv():
    write_table([pl.DataFrame({"a": [{"tags": ["é", "b"]}]})], "a.csv")
    assert csv_cells("a.csv") == ["a", '{"tags": ["é", "b"]}']


@pytest.mark.parametrize("cell", ["x" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_a_cell_too_long_for_excel_is_refused(cell):
    with pytest.raises(TamisError, match=r'Row 3 of "text" has 32,768.*\.csv'):
        write_table([pl.DataFrame({"text": ["a"]}), pl.DataFrame({"text": [cell]})], "out.xlsx")
    assert not list(Path().iterdir())


def test_rows_past_excels_limit_are_refused():
    with pytest.raises(TamisError, match="1,048,575 rows"):
        write_table([pl.DataFrame({"n": range(xlsx_writer.MAX_ROWS)})], "out.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.json"])
def test_a_failure_leaves_the_old_file_and_nothing_else(name):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    Path(name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), name)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "old"}


def test_a_replaced_file_stays_private():
    Path("a.csv").touch(0o600)
    write_table([pl.DataFrame({"a": [1]})], "a.csv")
    assert Path("a.csv").stat().st_mode & 0o777 == 0o600


def test_an_input_is_recognised_under_any_name():
    Path("in.csv").write_text("a")
    Path("soft.csv").symlink_to("in.csv")
    Path("hard.csv").hardlink_to("in.csv")
    for name in ("./in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(TamisError, match="also an input"):
            check_output(name, ["in.csv"])
