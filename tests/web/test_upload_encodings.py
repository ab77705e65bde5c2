"""The upload page says which encoding it guessed, and lets people choose another."""

from pathlib import Path

from playwright.sync_api import expect

import tamis

expect.set_options(timeout=30_000)

GREEK = [f"Η κάρτα μου χάθηκε χθες το βράδυ {n}" for n in range(30)]


def test_a_wrong_guess_is_shown_and_can_be_corrected(start, visit):
    Path("greek.csv").write_text("\n".join(["text", *GREEK]), "cp1253")
    page = visit(start().link)
    page.locator("input[type=file]").first.set_input_files("greek.csv")
    expect(page.get_by_text("Read as cp1251")).to_be_visible()
    page.get_by_label("Encoding").select_option("utf-8")
    expect(page.get_by_text("Line 2 of greek.csv is not valid utf-8")).to_be_visible()
    page.get_by_label("Encoding").select_option("cp1253")
    expect(page.get_by_role("cell", name=GREEK[0])).to_be_visible()
    page.get_by_role("button", name="Start labelling").click()
    expect(page.get_by_text("Added 30 documents")).to_be_visible()
    assert tamis.export("greek.tamis.db").table["text"].to_list() == GREEK
