import polars as pl
import pytest

from tamis import TamisError
from tamis.data.columns.roles import choose_label, choose_text, match_fields

N = range(40)
COLUMNS = {
    "id": [f"T-{n:04}" for n in N],
    "row": list(N),
    "day": [f"{n % 3 + 1} March 2024" for n in N],
    "link": [f"https://example.org/{n % 2}" for n in N],
    "amount": [n * 1.25 for n in N],
    "customer": [f"Person {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in N],
    "message": [f"please look at problem number {n} soon" for n in N],
    "team": ["cards", "loans"] * 20,
    "source": ["web"] * 40,
}
FRAME = pl.DataFrame(COLUMNS)


def test_the_one_plausible_column_is_picked():
    assert choose_text(FRAME, "f", []) == ["message"]
    assert choose_label(FRAME, "f", ["message"]) == "team"


def test_usual_names_count_in_any_case():
    frame = FRAME.rename({"customer": "TITLE", "message": "Body", "source": "Label"})
    assert choose_text(frame, "f", []) == ["TITLE", "Body"]
    assert choose_label(frame, "f", ["TITLE", "Body"]) == "Label"


@pytest.mark.parametrize(
    "texts",
    [
        [f"我的银行卡不能用了{n}" for n in N],
        [f"{chr(97 + n % 26)}nn{chr(97 + n // 26)}" for n in N],
        ["my card is lost", "where is my loan"] * 20,
        [f"on 3 March 2024 at 10:{n:02} my card failed at the shop" for n in N],
    ],
)
def test_chinese_names_and_repeated_texts_are_text(texts):
    assert choose_text(FRAME.select("row", "team", x=pl.Series(texts)), "f", []) == ["x"]


def test_several_plausible_columns_are_named():
    frame = FRAME.with_columns(notes="message", stars=pl.col("row") % 5)
    with pytest.raises(TamisError, match=r'"message" and "notes".*--text message'):
        choose_text(frame, "f", [])
    with pytest.raises(
        TamisError, match=r'"team" \(2 values\), "stars" \(5 values\).*--label team'
    ):
        choose_label(frame, "f", ["message", "notes"])


def test_ids_are_neither_text_nor_labels():
    with pytest.raises(TamisError, match="no column of text"):
        choose_text(FRAME.select("row"), "f", [])
    with pytest.raises(TamisError, match="no column of labels"):
        choose_label(FRAME.select("id", "row", "message"), "f", ["message"])


def test_a_lone_text_field_may_have_a_new_name_but_one_of_several_may_not():
    assert match_fields(FRAME, "f", {"text": "text", "Team": "category"}) == {
        "text": "message",
        "Team": "team",
    }
    with pytest.raises(TamisError, match='no column "title"'):
        match_fields(FRAME, "f", {"title": "text", "message": "text"})
