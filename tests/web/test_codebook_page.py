"""The codebook in the app: editing, undoing, and what shows while labelling."""

import polars as pl
import pytest
from playwright.sync_api import expect

import tamis

WORDS = [
    "apple",
    "bridge",
    "candle",
    "desert",
    "engine",
    "forest",
    "garden",
    "harbour",
    "island",
    "jungle",
    "kitten",
    "lemon",
]
BLANK = {"name": "", "description": "", "examples": [], "parent": ""}


@pytest.fixture
def project(folder):
    texts = [f"A note{row} about the {word}" for row, word in enumerate(WORDS * 3)]
    codes = [f"K{number}" for number in range(len(WORDS))]
    definitions = [f"Mentions any {word}" for word in WORDS]
    codebook = pl.DataFrame({"label": codes, "name": WORDS, "description": definitions})
    path = folder / "notes.tamis.db"
    tamis.add(path, pl.DataFrame({"text": texts}), codebook=codebook, random_share=0.5)
    return path


def test_entries_follow_renames_merges_and_undo(start, project):
    app = start(project)

    def entries():
        return {entry["label"]: entry for entry in app.ask("codebook")["entries"]}

    def undo():
        return app.ask("undo", {"action": app.ask("undo", {"ask": True})["confirm"]["id"]})

    before = entries()
    edit = {"id": 3, "original": before["K2"], "edited": before["K2"] | {"parent": "K1"}}
    app.ask("codebook/entry", edit)
    stale = edit | {"edited": before["K2"] | {"parent": "K5"}}
    assert "Somebody has changed" in app.call("codebook/entry", stale, "ben").json()["error"]
    app.ask("classes", {"id": 1, "name": "fruit"})
    app.ask("classes", {"id": 2, "into": 1})
    merged = entries()
    assert merged["fruit"]["description"] == "Mentions any apple\nMentions any bridge"
    assert merged["K2"]["parent"] == "fruit"
    app.ask("codebook/entry", {"id": 1, "original": merged["fruit"], "edited": BLANK})
    assert entries()["fruit"]["description"] == ""
    for _ in range(4):
        undo()
    assert entries() == before

    upload = app.client.post(
        "api/upload?name=c.csv", content=b"Code,Definition\nK0,Fruit\nnew,Other\n",
        headers={"Tamis-Person": "ana"},
    ).json()  # fmt: skip
    assert "1 new, 1 changed" in app.ask("codebook/preview", upload)["message"]
    assert entries() == before
    request = upload | {"request": "one request"}
    for _ in range(2):
        assert "1 new, 1 changed" in app.ask("codebook/import", request)["message"]
    assert [entries()[label]["description"] for label in ("K0", "new")] == ["Fruit", "Other"]
    undo()
    assert entries() == before


def test_likeliest_classes_come_first_except_on_random_draws(start, visit, project):
    app = start(project)
    while (guess := app.ask("documents/11/guess"))["working"]:
        pass
    assert guess["closest"] == ["K11"]
    page = visit(f"{app.link}#/codebook")
    page.get_by_label("List the five likeliest").check()
    page.get_by_role("button", name="Edit K0", exact=True).click()
    page.get_by_role("textbox", name="Examples").fill("<b>an orchard</b>")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("listitem")).to_have_text("<b>an orchard</b>")
    while app.ask("documents/11/guess")["working"]:
        pass

    page.get_by_role("link", name="Label", exact=True).click()
    buttons = page.get_by_role("group", name="Classes").get_by_role("button")
    expect(page.get_by_text("Likeliest classes first")).to_be_visible()
    word = page.locator("article[data-seen] .text").inner_text().split()[-1]
    expect(buttons.first).to_contain_text(word)
    expect(page.get_by_role("region", name="Codebook")).to_contain_text(f"Mentions any {word}")
    expect(page.locator("[aria-keyshortcuts='1']")).to_contain_text("K0 apple")
    definitions = page.get_by_role("region", name="Codebook").get_by_role("definition")
    assert definitions.first.bounding_box()["width"] > 300
    box = page.get_by_label("Find or add a class")
    box.fill("kit-ten")
    expect(buttons).to_have_text(["K10 kitten0"])
    box.fill("")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Saved: K{WORDS.index(word)} {word}")).to_be_visible()

    # Every second document is a random draw.
    expect(page.get_by_text("No suggestions for this one")).to_be_visible()
    expect(buttons).to_contain_text(WORDS)
