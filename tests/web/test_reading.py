"""The reader's page, in Chromium."""

import threading

import pytest
from playwright.sync_api import expect

import tamis

expect.set_options(timeout=30_000)


def current(page):
    return page.locator("li[data-current]")


def press(page, key):
    page.locator("li[data-current][data-seen]").wait_for()
    page.keyboard.press(key)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def test_reading_by_keys(start, visit, reading, ticket_frame):
    app = start(reading)
    page = visit(app.link)
    expect(page.get_by_text("too few labels")).to_be_visible()
    expect(current(page)).to_have_attribute("data-id", "199")
    for key in "jjkldu":
        press(page, key)
    expect(page.get_by_text("Undid: a dislike")).to_be_visible()
    expect(current(page)).to_have_attribute("data-id", "197")
    expect(page.get_by_text("of 199 unread items")).to_be_visible()
    press(page, "m")
    expect(page.get_by_text("50 hidden by rules")).to_be_visible()
    expect(page.locator(".queue").get_by_text("h1.example")).to_have_count(0)
    expect(current(page)).to_have_attribute("data-id", "196")
    press(page, "u")
    expect(page.get_by_text("hidden by rules")).to_have_count(0)
    expect(current(page)).to_have_attribute("data-id", "197")

    # The link is answered here, so nothing leaves this machine.
    page.context.route("https://*.example/**", lambda route: route.fulfill(body="The article"))
    with page.context.expect_page() as opened:
        press(page, "o")
    opened.value.wait_for_url("https://h1.example/197")
    assert opened.value.evaluate("[window.opener, document.referrer]") == [None, ""]
    expect(page.get_by_text("of 198 unread items")).to_be_visible()
    page.get_by_role("button", name="Mark all 198 as read").click()
    expect(page.get_by_text("Nothing to read")).to_be_visible()
    page.keyboard.press("u")
    expect(page.get_by_text("of 198 unread items")).to_be_visible()
    table = tamis.export(reading, predictions=False).table
    assert table["label", "chosen"].rows()[-3:] == [
        (None, "skipped"),
        ("good", "queue"),
        (None, None),
    ]


def test_the_queue_learns_while_it_is_read(start, visit, reading):
    app = start(reading)
    for n in range(60):
        mark = {"mark": "like" if n % 4 == 1 else "dislike", "picked": True}
        app.ask("feed/mark", {"request": f"request {n}", "document": n} | mark)
    page = visit(app.link)
    expect(current(page)).to_contain_text("at h1.example")
    # Four picks in 35 stand at even steps, not at the end.
    expect(page.locator(".queue li").nth(3)).to_contain_text("Random pick")
    go(page, "Quality")
    expect(page.get_by_text("AUC 1.000")).to_be_visible()
    expect(page.locator(".weights.for").get_by_text("h1.example")).to_be_visible()
    go(page, "Rules")
    page.get_by_label("Which").fill("h1.example")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("35 unread items hidden")).to_be_visible()
    go(page, "Settings")
    page.get_by_label("How much to show").fill("7")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_text("Saved the settings.")).to_be_visible()
    go(page, "Queue")
    expect(page.locator(".queue li")).to_have_count(7)


def test_from_nothing_to_a_queue_that_fills_on_a_timer(start, visit, site):
    hostile = {"title": "<img src=x onerror=alert(1)>", "link": "javascript:alert(1)"}
    app = start()
    page = visit(app.link)
    page.get_by_label("A feed, a site or hn").fill(site.feed("/rss", hostile))
    page.get_by_role("button", name="Follow").click()
    expect(page.locator(".queue h2")).to_have_text(hostile["title"])
    expect(page.locator(".queue a")).to_have_count(0)
    site.pages["/rss"] = 404, {}, b""
    go(page, "Sources")
    page.get_by_role("button", name="Fetch now").click()
    expect(page.get_by_text("The server answered 404")).to_be_visible()
    site.feed("/rss", "later")
    app.ask("settings", {"settings": {"fetch_every": 0.01, "top": "100%"}})
    for _ in range(300):
        if app.ask("feed/queue")["unread"] == 2:
            break
        page.wait_for_timeout(100)
    else:
        pytest.fail("The timer fetched nothing.")


def test_people_on_other_machines_cannot_make_the_server_read_its_own(start, reading, site, folder):
    app = start(reading, "--host", "127.0.0.2")
    site.visits.clear()
    (folder / "own.rss").write_bytes(site.pages["/rss"])
    for address in (site.feed("/other", "a"), str(folder / "own.rss")):
        assert app.call("feed/sources", {"address": address}).status_code == 400
    assert app.call("settings", {"settings": {"allow_private": True}}).status_code == 400
    assert site.visits == []


def test_undo_reverses_the_last_action_after_leaving_the_page(start, visit, reading):
    def rules():
        return [rule["text"] for rule in tamis.feed.rules(reading).rules]

    tamis.feed.rules(reading, show_host="h2.example", show_author="a")
    page = visit(start(reading).link)
    press(page, "d")
    page.get_by_role("button", name="Mute h2.example").first.dblclick()
    expect(page.get_by_text("“always show author a” comes first")).to_be_visible()
    expect(page.locator("#toast")).to_contain_text("Added a rule that blocks h2.example.")
    assert rules() == ["block host h2.example", "always show author a"]
    page.get_by_role("button", name="Mark all 199 as read").click()
    expect(page.get_by_text("Nothing to read")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Nothing to read")).to_be_visible()
    page.keyboard.press("u")
    expect(page.get_by_text("Undid: marking all as read")).to_be_visible()
    press(page, "u")
    expect(page.get_by_text("Undid: muting h2.example")).to_be_visible()
    assert rules() == ["always show host h2.example", "always show author a"]
    expect(page.get_by_text("of 199 unread items")).to_be_visible()


def test_new_items_pass_a_hanging_source_and_move_no_row(start, visit, reading, sites):
    slow = sites("127.0.0.2")
    fast = sites("127.0.0.3")
    tamis.feed.add(reading, slow.feed("/rss"), fetch_every=0)
    release = threading.Event()
    slow.pages["/rss"] = lambda _: release.wait(60) and b""
    app = start(reading)
    page = visit(app.link)
    rows = page.locator(".queue li")
    expect(rows.nth(2)).to_have_attribute("data-id", "197")
    box = rows.nth(2).bounding_box()
    try:
        app.ask("feed/fetch", {})
        app.ask("feed/sources", {"address": fast.feed("/rss", "first", "second")})
        expect(page.get_by_text("of 202 unread items · Fetching")).to_be_visible()
    finally:
        release.set()
    expect(rows.nth(2)).to_have_attribute("data-id", "197")
    assert rows.nth(2).bounding_box() == box
    page.get_by_role("button", name="Show new items").click()
    expect(current(page)).to_contain_text("first")


def test_rules_and_sources_on_a_phone(start, visit, site):
    long_address = site.feed("/" + "long" * 30, "AI news", "Ukraine", title="First")
    tamis.feed.add("feeds.tamis.db", long_address)
    page = visit(start().link, viewport={"width": 360, "height": 740})
    page.get_by_label("A feed, a site or hn").fill(site.feed("/rss", "Peru", title="Second"))
    page.get_by_role("button", name="Follow").click()
    expect(page.get_by_text("of 3 unread items")).to_be_visible()
    go(page, "Rules")
    page.get_by_label("By what").select_option(label="titles with")
    page.get_by_label("Which").fill("ai")
    expect(page.locator(".rule-preview li")).to_have_text(["AI news"])
    assert tamis.feed.rules("feeds.tamis.db").rules == []
    go(page, "Sources")
    page.get_by_role("button", name="Remove First").dblclick()
    expect(page.locator(".sources b")).to_have_text(["Second"])
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".sources b")).to_have_text(["First", "Second"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
