"""What the app hands back."""

import io

import openpyxl
import xlsxwriter


def test_an_uploaded_workbook_is_downloaded_with_its_formats_and_links(start, folder):
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zip", "text"])
        sheet.write_column(1, 0, [2246, 501], book.add_format({"num_format": "00000"}))
        sheet.write_url("B2", "https://help.example/1", None, "my card is lost")
        sheet.write_string("B3", "=my loan")
    app = start()
    headers = {"Tamis-Person": "ana"}
    content = (folder / "in.xlsx").read_bytes()
    upload = app.client.post("api/upload?name=in.xlsx", content=content, headers=headers).json()
    app.ask("import", upload)
    sheet = openpyxl.load_workbook(io.BytesIO(app.call("export?kind=xlsx").content)).active
    assert (sheet["A2"].value, sheet["A2"].number_format) == (2246, "00000")
    assert sheet["B2"].hyperlink.target == "https://help.example/1"
    assert (sheet["B3"].value, sheet["B3"].data_type) == ("=my loan", "s")
