"""Clicks, taps and keys count only for what they were meant for. In Chromium."""

from playwright.sync_api import expect

import tamis

TEXTS = [f"text number {n}" for n in range(8)]
MANY = [f"class {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
# Acts on the next document in the instant that it appears, as the second half of a double tap can.
ON_NEXT_DOCUMENT = """([key, x, y]) => {
  const article = document.querySelector("article");
  new MutationObserver((_, observer) => {
    if (article.isConnected) return;
    observer.disconnect();
    if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    else document.elementFromPoint(x, y).click();
  }).observe(document.body, { childList: true, subtree: true });
}"""


def shown(page):
    return int(page.locator("article[data-seen]").get_attribute("data-id"))


def wait_for_labels(page, count):
    """Return the next document. The count alone can move while the last one still shows."""
    expect(page.locator("aside:not([aria-busy=true])")).to_contain_text(f"{count} of 8 labelled")
    return shown(page)


def labels(project):
    table = tamis.export(project, predictions=False).table
    return {row: label for row, label in enumerate(table["label"].to_list()) if label is not None}


def classes(project):
    return tamis.add(project).classes


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_double_taps_and_held_keys_label_one_document(serve, visit, network, folder):
    tamis.add("p.db", TEXTS, classes="yes,no")
    page = visit(serve("p.db"), **PHONE)
    first = shown(page)
    x, y = centre(page.get_by_role("button", name="yes"))
    page.evaluate(ON_NEXT_DOCUMENT, [None, x, y])
    page.touchscreen.tap(x, y)
    second = wait_for_labels(page, 1)

    # On a slow server, the impatient second tap comes long after the first.
    link = network(page)
    link.hold("judge")
    page.evaluate(ON_NEXT_DOCUMENT, [None, x, y])
    page.get_by_role("button", name="yes").tap()
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    page.get_by_role("button", name="no", exact=True).dispatch_event("click")
    link.restore()
    third = wait_for_labels(page, 2)

    page.evaluate(ON_NEXT_DOCUMENT, ["2", 0, 0])
    page.keyboard.down("2")
    fourth = wait_for_labels(page, 3)
    page.keyboard.down("2")
    page.keyboard.up("2")
    page.keyboard.press("1")
    wait_for_labels(page, 4)
    assert labels("p.db") == {first: "yes", second: "yes", third: "no", fourth: "yes"}


def test_a_double_click_presses_any_button_once(serve, visit, folder):
    tamis.add("p.db", TEXTS, classes="yes,no")
    page = visit(serve("p.db"))
    first = shown(page)
    page.keyboard.press("1")
    second = wait_for_labels(page, 1)
    page.keyboard.press("2")
    wait_for_labels(page, 2)
    page.get_by_role("button", name="Undo").dblclick()
    assert wait_for_labels(page, 1) == second
    page.reload()
    assert shown(page) == second
    assert labels("p.db") == {first: "yes"}


def test_typing_goes_on_where_it_began_when_the_next_document_comes(serve, visit, network, folder):
    tamis.add("p.db", TEXTS, classes="yes,no")
    page = visit(serve("p.db"))
    first = shown(page)
    link = network(page)
    link.hold("judge")
    page.keyboard.type("1/te")
    link.restore()
    wait_for_labels(page, 1)
    page.keyboard.type("sts 2")
    expect(page.get_by_role("searchbox")).to_have_value("tests 2")
    assert labels("p.db") == {first: "yes"}


def test_names_typed_at_the_start_only_add_classes(serve, visit, network, folder):
    tamis.add("p.db", TEXTS)
    page = visit(serve("p.db"))
    shown(page)
    link = network(page)
    link.hold("classes")
    page.keyboard.type("not urgent\nurgent\n1st line\n")
    link.restore()
    expect(page.get_by_role("button", name="1st line")).to_be_visible()
    page.keyboard.type("urgent\n")
    expect(page.locator("#toast")).to_contain_text("is a class already")
    assert (classes("p.db"), labels("p.db")) == (["not urgent", "urgent", "1st line"], {})


def test_typing_among_many_classes_picks_only_what_was_typed(serve, visit, folder):
    names = [*MANY, "not urgent", "irrelevant"]
    tamis.add("p.db", TEXTS, classes=names)
    page = visit(serve("p.db"))
    box = page.get_by_label("Find or add a class")
    first = shown(page)
    for typed in ("urgent", "relevant", "clsas a", "3d secure"):
        page.keyboard.type(f"{typed}\n")
        expect(box).to_have_value(typed)
        box.fill("")
    assert (classes("p.db"), labels("p.db")) == (names, {})

    page.keyboard.type("3d secure")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    second = wait_for_labels(page, 1)
    # Now that a name starts with a digit, digits type, and their hints say so.
    hint = page.get_by_role("button", name="class c").locator("kbd")
    assert hint.evaluate("key => getComputedStyle(key, '::before').content") == '"Esc "'
    page.keyboard.type("3\n")
    third = wait_for_labels(page, 2)
    page.keyboard.type("not u\n")
    wait_for_labels(page, 3)
    assert labels("p.db") == {first: "3d secure", second: "3d secure", third: "not urgent"}


def test_ticks_are_kept_shown_and_saved(serve, visit, folder):
    tamis.add("p.db", TEXTS, classes=MANY, multi_label=True)
    page = visit(serve("p.db"))
    first = shown(page)
    page.get_by_role("button", name="class z").click()
    page.get_by_role("button", name="class a").click()
    expect(page.locator(".ticked").get_by_text("class z")).to_be_in_viewport()
    page.keyboard.press("Enter")
    second = wait_for_labels(page, 1)

    page.keyboard.type("class q")
    page.get_by_role("button", name="Save and go on").click()
    wait_for_labels(page, 2)
    assert labels("p.db") == {first: ["class a", "class z"], second: ["class q"]}

    page.keyboard.press("ArrowLeft")
    assert wait_for_labels(page, 1) == second
    expect(page.locator(".ticked .chip")).to_have_text(["class q"])
    page.get_by_role("button", name="class b").press("Enter")
    page.keyboard.press("Enter")
    wait_for_labels(page, 2)
    assert labels("p.db")[second] == ["class b", "class q"]


def test_the_whole_navigation_shows_on_a_phone(serve, visit, folder):
    tamis.add("p.db", TEXTS, classes=MANY)
    page = visit(serve("p.db"), **PHONE)
    shown(page)
    links = page.get_by_role("navigation").get_by_role("link")
    expect(links.filter(has_text="Download")).to_have_count(1)
    for link in links.all():
        expect(link).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
