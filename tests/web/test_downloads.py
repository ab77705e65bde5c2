"""What the app hands back."""

import io
import re

import httpx2
import openpyxl
import xlsxwriter

import tamis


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


def test_a_sorted_file_keeps_its_semicolons(serve, folder):
    texts = [f"{word} number{n}" for n in range(6) for word in ("card", "parcel")]
    tamis.add("p.db", {"text": texts, "label": ["bank", "post"] * 6}, label="label")
    content = "nr;text\n1;parcel für Jürgen, später\n2;my card\n".encode()
    with httpx2.Client(base_url=serve("p.db"), timeout=60, trust_env=False) as client:
        client.headers["Tamis-Person"] = "ana"
        upload = client.post("api/upload?name=in.csv", content=content).json()
        lines = client.post("api/sort", json=upload).content.decode().splitlines()
    assert lines[0] == "\ufeffnr;text;prediction;confidence"
    assert re.fullmatch(r"1;parcel für Jürgen, später;post;[01],\d+", lines[2])
