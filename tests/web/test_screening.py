"""A review in the app: reasons by keyboard, the report, blind votes and the Review page."""

import polars as pl
import pytest
from playwright.sync_api import expect

import tamis

TEXTS = ["aspirin trial", "bypass surgery", "cancer screening", "dialysis at home", "eye drops"]


def test_a_reason_is_defined_given_by_one_key_changed_and_reported(serve, visit):
    tamis.add("r.tamis.db", TEXTS, goal="find", reasons="Wrong population")
    url = serve("r.tamis.db")
    page = visit(f"{url}#/settings")
    page.get_by_label("A new reason").fill("Wrong design")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name of the reason Wrong design")).to_be_visible()

    page.get_by_role("link", name="Label", exact=True).click()
    page.locator("article[data-seen]").wait_for()
    page.keyboard.press("4")
    expect(page.get_by_text("1 of 5 labelled")).to_be_visible()

    rows = tamis.export("r.tamis.db", predictions=False).table.with_row_index()
    document, label = rows.filter(exclusion_reason="Wrong design").select("index", "label").row(0)
    assert label == "irrelevant"
    page.goto(f"{url}#/document?id={document}&from=history")
    expect(page.get_by_role("button", name="Wrong design", pressed=True)).to_be_visible()
    page.get_by_role("button", name="Wrong population").click()
    expect(page.get_by_role("button", name="Wrong population", pressed=True)).to_be_visible()

    page.get_by_role("link", name="Progress").click()
    expect(page.get_by_text("no recall can be claimed")).to_be_visible()
    expect(page.get_by_text("recall can be claimed now")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="PRISMA report").click()
    assert "Wrong population (n = 1)" in download.value.path().read_text()


def test_every_page_that_shows_a_label_ends_the_blindness_of_the_next_vote(start):
    tamis.add("r.tamis.db", TEXTS, goal="find", overlap=1)
    app = start("r.tamis.db")
    document = app.ask("next", {})["document"]["id"]
    app.ask("judge", app.judging(document, [1]))
    paths = [
        f"documents/{document}",
        f"documents/{document}/similar",
        f"search?q={TEXTS[document]}",
        "history?show=all",
        "table",
        "actions?show=all",
    ]
    for number, path in enumerate(paths):
        person = f"reader {number}"
        app.ask(path, person=person)
        assert app.ask("next", {}, person)["document"]["id"] == document
        app.ask("judge", app.judging(document, [1]), person)
        assert app.ask("team")["shared"] == 0, path
        app.ask("undo", {}, person)
        app.ask("judge", app.judging(document, None), person)
    assert app.ask("next", {}, "blind")["document"]["id"] == document
    app.ask("judge", app.judging(document, [1]), "blind")
    assert app.ask("team")["shared"] == 1


@pytest.fixture
def mislabelled(ticket_frame, folder):
    """A project of two topics, whose first two documents have the wrong one."""
    tickets = ticket_frame.unique("message", maintain_order=True).select("message", label="topic")
    first, second = tickets["label"].unique(maintain_order=True)[:2]
    tickets = pl.concat([tickets.filter(label=first), tickets.filter(label=second)])
    tamis.add("p.tamis.db", tickets.with_columns(tickets["label"].scatter([0, 1], second)))
    return "p.tamis.db"


def test_review_drops_a_document_that_a_colleague_corrects_while_it_shows(
    start, visit, mislabelled
):
    app = start(mislabelled)
    page = visit(f"{app.url}#/review")
    expect(page.get_by_role("button", name="Keep the label")).to_be_visible()
    shown = page.locator("article .text").inner_text()
    suspect = app.ask("review")["suspects"][0]
    app.ask("judge", app.judging(suspect["id"], suspect["suggested"]) | {"chosen": "history"}, "bo")
    assert suspect["id"] not in [entry["id"] for entry in app.ask("review")["suspects"]]
    expect(page.get_by_text(shown, exact=True)).to_have_count(0)
