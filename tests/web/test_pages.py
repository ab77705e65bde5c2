"""Every page opens without an error, and open pages follow the project. In Chromium."""

import pytest
from playwright.sync_api import expect

import tamis

TEXTS = [f"{'parcel' if n % 2 else 'card'} number{n}" for n in range(8)]
BAD_REQUEST = "Failed to load resource: the server responded with a status of 400 (Bad Request)"
LIST_ROUTES = "async () => [...(await import('./routes.js')).ROUTES.keys()]"


@pytest.mark.parametrize("goal", ["teach", "find", "follow"])
def test_every_page_opens_without_a_console_error(serve, visit, folder, goal):
    if goal == "follow":
        item = "<item><title>A parcel</title><link>http://localhost/a</link></item>"
        (folder / "feed.xml").write_text(f'<rss version="2.0"><channel>{item}</channel></rss>')
        tamis.feed.add("p.db", "feed.xml", fetch_every=0)
        tamis.feed.fetch("p.db")
    else:
        positive = "yes" if goal == "find" else None
        tamis.add("p.db", TEXTS, classes="yes,no", positive=positive)
    address = serve("p.db")
    page = visit("about:blank")
    errors = []
    page.on("console", lambda line: line.type == "error" and errors.append((page.url, line.text)))
    page.on("pageerror", lambda error: errors.append((page.url, error.stack)))
    page.goto(address)
    routes = page.evaluate(LIST_ROUTES)
    assert "settings" in routes
    for name in routes:
        page.goto(f"{address}#/{name}?id=0&q=parcel")
        expect(page.locator("main")).to_have_attribute("data-page", name)
        expect(page.locator("main .loading, main [aria-busy=true]")).to_have_count(0)
    # The server refuses the feed pages of a project that has no feeds, and the browser logs that.
    refused = [] if goal == "follow" else ["quality", "queue", "rules", "sources"]
    refusals = {(f"{address}#/{name}?id=0&q=parcel", BAD_REQUEST) for name in refused}
    assert set(errors) - refusals == set()


def test_settings_keep_unsaved_edits_when_the_project_changes(serve, visit, folder):
    tamis.add("p.db", TEXTS, classes="yes,no")
    page = visit(f"{serve('p.db')}#/settings")
    page.get_by_label("Drawn at random, %").fill("50")
    page.get_by_label("A new class").fill("maybe")
    page.keyboard.press("Enter")
    expect(page.locator(".chip", has_text="maybe")).to_be_visible()
    expect(page.get_by_label("A new class")).to_have_value("")
    expect(page.get_by_label("Drawn at random, %")).to_have_value("50")
    expect(page.get_by_label("Target recall")).to_be_hidden()


def test_an_open_document_follows_labels_classes_and_erasure(serve, visit, folder):
    tamis.add("p.db", TEXTS, classes="yes,no,maybe", multi_label=True)
    address = serve("p.db")
    page = visit(f"{address}#/document?id=3")
    page.get_by_role("button", name="maybe").click()
    label = {"request": "a request by ben", "document": 3, "classes": [2], "chosen": "search"}
    assert page.request.post(f"{address}api/judge", data=label, headers={"Tamis-Person": "ben"}).ok
    tamis.remove("p.db", classes="maybe")
    expect(page.locator(".judgements")).to_contain_text("ben")
    expect(page.locator(".ticked")).to_have_text("No class is ticked.")
    tamis.remove("p.db", containing="number3", purge=True, yes=True)
    expect(page.locator("main")).to_contain_text("This document is not in the project")
    expect(page.locator("main")).not_to_contain_text("number3")

    page.context.set_offline(True)
    page.get_by_role("navigation").get_by_role("link", name="Progress").click()
    expect(page.locator("main")).to_contain_text("This page cannot load")
