"""The import preview, undoing an import, removal, the purge, and sorting another file."""

import io
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

import tamis
from tamis.datasets.label_suggestion import suggest_label_column

TEXTS = [f"{'refund my card' if n % 2 else 'the parcel is late'} case{n}" for n in range(40)]
DESKS = ["billing" if n % 2 else "delivery" for n in range(40)]
TICKETS = pl.DataFrame({"id": [f"T{n}" for n in range(40)], "message": TEXTS, "desk": DESKS})


def upload(app, name, content):
    headers = {"Tamis-Person": "ana"}
    return app.client.post(f"api/upload?name={name}", content=content, headers=headers).json()


@pytest.mark.parametrize(
    ("columns", "declined", "expected"),
    [
        ({"desk": DESKS}, [], ["desk"]),
        ({"desk": DESKS}, ["Desk"], []),
        ({"desk": ["x", "x", "y", "y"] * 10}, [], []),
        ({"category": ["x", "x", "y", "y"] * 10}, [], ["category"]),
    ],
)
def test_a_column_is_offered_as_labels_if_its_name_or_the_text_says_so(columns, declined, expected):
    frame = pl.DataFrame({"message": TEXTS} | columns)
    assert suggest_label_column(frame, ["message"], declined) == expected


def test_a_wrong_label_column_is_warned_of_and_the_first_import_can_be_undone(start, visit):
    TICKETS.write_csv("tickets.csv")
    page = visit(start().link)
    page.locator("input[type=file]").first.set_input_files("tickets.csv")
    labels = page.get_by_label("Labels that the file already has")
    preview = page.get_by_role("region", name="Preview")
    expect(labels).to_have_value("desk")
    expect(preview).to_contain_text("40 documents; 40 labels")
    expect(preview.get_by_role("row").nth(1)).to_contain_text("case0deliveryAdded")
    labels.select_option("id")
    expect(preview.get_by_role("alert")).to_contain_text("a class for nearly every row")
    assert not list(Path().glob("*.db"))

    page.get_by_role("button", name="Start labelling").click()
    expect(page.get_by_text("40 of 40 documents have a label")).to_be_visible()
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("importing tickets.csv")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    page.locator("input[type=file]").first.set_input_files("tickets.csv")
    page.get_by_role("button", name="Start labelling").click()
    expect(page.get_by_role("dialog")).to_contain_text("Added 40 documents and 40 labels")
    assert tamis.add("tickets.tamis.db").classes == ["billing", "delivery"]


def test_importing_sorting_removing_and_erasing_in_one_project(start, visit, folder, monkeypatch):
    scratch = folder / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("TAMIS_CACHE", str(folder / "cache"))
    tamis.add("p.db", TICKETS, text="message", label="desk")
    app = start("p.db")

    # The label column is remembered, although two rows do not show what it is.
    more = upload(app, "more.csv", "message,desk\nI am Zebulon,returns\nhello there,\n")
    assert app.ask("columns", more)["label"] == "desk"
    body = more | {"label": "desk", "request": "the same request"}
    assert app.ask("preview", body)["new_classes"] == ["returns"]
    assert app.ask("state")["documents"] == 40
    first, retry = app.ask("import", body), app.ask("import", body)
    assert first["notes"][0] == retry["notes"][0] == "Added 2 documents and 1 label."

    with xlsxwriter.Workbook("new.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["zip", "message"])
        sheet.write_column(1, 0, [1, 2, 3], workbook.add_format({"num_format": "00000"}))
        sheet.write_column(1, 1, ["my parcel is late", "a refund to my card", "late parcel"])
    response = app.call("sort", upload(app, "new.xlsx", Path("new.xlsx").read_bytes()))
    assert response.headers["Tamis-File"] == "new-sorted.xlsx"
    sheet = openpyxl.load_workbook(io.BytesIO(response.content)).active
    assert [cell.value for cell in sheet["C"]] == ["prediction", "billing", "delivery", "delivery"]
    assert (sheet["A2"].value, sheet["A2"].number_format) == (2, "00000")

    unclear = upload(app, "two.csv", f"a,b\n{TEXTS[0]},{TEXTS[1]}\n{TEXTS[3]},{TEXTS[2]}\n")
    assert app.ask("sort", unclear) == {"needs_columns": True}
    chosen = pl.read_csv(app.call("sort", unclear | {"text": ["b"]}).content)
    assert chosen.select("b", "prediction").row(0) == (TEXTS[1], "billing")

    page = visit(f"{app.link}#/settings")
    expect(page.get_by_text("more.csv", exact=True)).to_be_visible()
    dropped = page.evaluate_handle("""() => {
        const data = new DataTransfer();
        data.items.add(new File(["message\\nrefund my card\\n"], "dropped.csv"));
        return data;
    }""")
    with page.expect_download() as download:
        page.dispatch_event("h1", "drop", {"dataTransfer": dropped})
    assert pl.read_csv(download.value.path())["prediction"].to_list() == ["billing"]
    page.get_by_role("button", name="Close").click()

    page.get_by_role("button", name="Remove the documents from more.csv").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Removed 2 documents.")).to_be_visible()
    page.get_by_text("Remove classes", exact=True).click()
    page.get_by_role("checkbox", name="returns").check()
    page.get_by_role("button", name="Remove the ticked classes").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator(".chip")).to_have_text(["billing", "delivery"])

    upload(app, "forgotten.csv", "message\nZebulon again\n")
    page.get_by_label("Documents that contain").fill("zebulon")
    page.get_by_role("button", name="Find and erase").click()
    erase = page.get_by_role("button", name="Erase for good")
    expect(erase).to_be_disabled()
    page.get_by_label("I understand").check()
    erase.click()
    expect(page.get_by_role("dialog")).to_contain_text("Erased 1 document.")
    files = [path for path in (*scratch.rglob("*"), *folder.glob("p.db*")) if path.is_file()]
    assert [path for path in files if b"zebulon" in path.read_bytes().lower()] == []
    assert app.ask("state")["documents"] == 40
    stale = {"containing": "parcel", "expected": 3, "confirmed": True}
    assert app.call("purge", stale).status_code == 409
    assert app.call("purge", {"documents": [0]}).status_code == 400
