"""A workbook comes back under the name of its sheet."""

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import tamis
from tamis.data.origin import Origin
from tamis.data.writer import write_table

ROWS = pl.DataFrame({"text": ["my card is lost", "the parcel is late"], "label": ["card", "post"]})


def sheets_of(path):
    return CalamineWorkbook.from_path(path).sheet_names


def test_the_sheet_keeps_its_name_in_every_output(tmp_path):
    given, output = tmp_path / "in.xlsx", tmp_path / "out.xlsx"
    ROWS.write_excel(given, "Tickets")
    model = tamis.Classifier(preset="fast").fit(ROWS["text"], ROWS["label"])
    tamis.predict(model, given, output)
    assert sheets_of(output) == ["Tickets"]
    tamis.prepare([given], output)
    assert sheets_of(output) == ["Tickets"]
    tamis.add(tmp_path / "p.db", given)
    tamis.export(tmp_path / "p.db", output, predictions=False)
    assert sheets_of(output) == ["Tickets"]


@pytest.mark.parametrize(
    ("name", "written"), [("May/June", "May_June"), ("a" * 40, "a" * 31), ("'", "Sheet1")]
)
def test_a_name_that_excel_refuses_is_adapted(tmp_path, name, written):
    write_table([ROWS], tmp_path / "out.xlsx", origin=Origin(sheet=name))
    assert sheets_of(tmp_path / "out.xlsx") == [written]
