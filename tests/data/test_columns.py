"""Which columns are the text, the labels and the header, for the exports of common tools."""

import polars as pl
import pytest

from tamis import TamisError
from tamis.data.columns.nested import add_path_columns, drop_path_columns
from tamis.data.columns.roles import choose_label, choose_text
from tamis.data.header import find_header
from tamis.data.source import SourceOptions

N = range(60)
WORDS = [f"{chr(97 + n % 26)}{'aeiou'[n // 26]}nn" for n in N]
TOPICS = ["card", "loan", "refund"] * 20
KINDS = {
    "prose": [f"please look at my {TOPICS[n]} problem with {WORDS[n]} soon" for n in N],
    "note": [f"we sent it on to the {TOPICS[n]} desk and told {WORDS[n]}" for n in N],
    "canned": [f"Passed to the {topic} desk" for topic in TOPICS],
    "heading": [f"Trouble with {word}" for word in WORDS],
    "few": ["Help", "Question", "Chat with visitor", "Urgent", "Hello"] * 12,
    "salutation": ["Mr", "Ms.", "Dr", "Frau", "Mme"] * 12,
    "post": ["Sales Manager", "Engineer", "Director"] * 20,
    "people": [f"Ann Marie {word.title()}" for word in WORDS],
    "authors": [f"{word.title()}, A.; de Wit, B.; van Dam, C." for word in WORDS],
    "street": [f"{n} {WORDS[n]} street, new town" for n in N],
    "queue": ["first line support", "weekend cover team"] * 30,
    "id": [f"T-{n}" for n in N],
    "empty": [None] * 60,
    "remark": ["look at this one again", *[None] * 59],
    "chinese": [f"我的银行卡不能用了{word}" for word in WORDS],
}
KINDS["html"] = [f"<div>{text}&nbsp;</div>" for text in KINDS["prose"]]


def table(columns):
    """`Name=kind, ...` gives a frame. A star marks the columns that are the text."""
    pairs = [column.strip().split("=") for column in columns.split(",")]
    frame = pl.DataFrame({name.lstrip("*"): KINDS[kind] for name, kind in pairs})
    return frame, [name[1:] for name, _ in pairs if name.startswith("*")]


@pytest.mark.parametrize(
    "columns",
    [
        "Id=id, *Subject=few, *Description=prose, Requester=people, Group=queue",
        "*Title=few, *What happened?=prose",
        "Title=salutation, Name=people, *Comment=prose",
        "Title=post, *Feedback=prose, Address=street",
        "Issue key=id, *Summary=heading, *Description=prose, Reporter=people",
        "number=id, *short_description=heading, *description=prose, close_notes=empty",
        "*Ticket name=heading, *Ticket description=prose",
        "*subject=heading, description=html, *description_text=prose",
        "*Betreff=few, Titel=salutation, *Beschreibung=prose, Kunde=people",
        "*Objet du ticket=few, *Détail de la demande=prose",
        "*Asunto=heading, *Descripción=prose",
        "*主题=few, *内容=chinese",
        "body=id, *message=prose",
        "*text=prose, notes=remark",
        "*Title=heading, Who=people",
        # Zotero, RefWorks, Web of Science twice, EBSCO, Scopus, PubMed, Rayyan, IEEE
        "*Title=heading, Publication Title=note, *Abstract Note=prose, Notes=note",
        "Authors Primary=authors, *Title Primary=heading, *Abstract=prose, Notes=note",
        "AU=authors, *TI=heading, SO=note, *AB=prose, DI=id, FX=note",
        "*Article Title=heading, Source Title=note, *Abstract=prose, Funding Text=note",
        "*Article Title=heading, Subjects=note, *Abstract=empty",
        "Authors=authors, *Title=heading, *Abstract=prose, References=note",
        "PMID=id, *Title=heading, Authors=authors, Citation=note, DOI=id",
        "key=id, *title=heading, *abstract=prose, notes=note",
        "*Document Title=heading, *Abstract=prose, Author Affiliations=note",
    ],
)
def test_the_body_and_heading_are_chosen_as_the_text(columns):
    frame, texts = table(columns)
    assert choose_text(frame, "f", []) == texts


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        (
            "Subject=few, Description=prose, Resolution=note",
            "Give --text Subject --text Description, and add --text Resolution only if",
        ),
        ("text=prose, Agent notes=canned", 'Give --text text, and add --text "Agent notes"'),
        ("Subject=heading, Resolution=note", "Give --text Subject, and add --text Resolution"),
        ("Nachricht=prose, Lösung=note", "Give --text Nachricht, and add --text Lösung"),
        ("text=prose, afterwards=note", "Give --text text, and add --text afterwards"),
        ("Subject=few, Resolution=note", "Give --text Subject, and add --text Resolution"),
        ("Summary=heading, Comment=note, Description=prose", "--text Description, and add"),
        ("Question=canned, Response=prose", "Choose with --text Response"),
        ("Reply=note, Q1=prose", "Choose with --text Q1"),
        ("Subject=few, Name=people", "has only 5 values.* --text Subject"),
        ("Title=salutation", "no column of text"),
    ],
)
def test_ambiguous_text_columns_are_asked_about(columns, remedy):
    with pytest.raises(TamisError, match=remedy):
        choose_text(table(columns)[0], "f", [])


def test_the_suggested_label_is_the_one_that_the_text_predicts_best():
    frame = table("Shift=queue, Mood=few, message=prose")[0].with_columns(x=pl.Series(TOPICS))
    with pytest.raises(TamisError, match=r"Choose one with --label x\."):
        choose_label(frame, "f", ["message"])


def test_a_salutation_is_no_label_and_a_subject_only_on_request():
    frame = table("Title=salutation, Subject=few, message=prose, Team=queue")[0]
    assert choose_label(frame, "f", ["Subject", "message"]) == "Team"
    with pytest.raises(TamisError, match="give --label Subject"):
        choose_label(frame.drop("Team"), "f", ["Subject", "message"])


TEXTS = ["my card was stolen", "please change my pin", "I want a refund now"]


@pytest.mark.parametrize(
    "ids",
    [
        ["T-1", "T-2", "T-30"],
        ["INC001", "REQ002", "CHG003"],
        ["3f2a9c1e-77b0", "a0c4d2ee-1f3b", "99e1b7aa-c0d5"],
        ["ann@example.org", "bo@example.com", "cy@example.net"],
        ["2024-01-31 09:30", "2024-02-01 10:00", "2024-02-02 11:15"],
    ],
)
def test_a_first_row_with_an_id_like_the_others_is_data(ids):
    rows = list(zip(ids, ["hello", *TEXTS[1:]], strict=True))
    assert find_header(rows, SourceOptions()).data_start == 0
    header = find_header([("Ticket", "What went wrong with it?"), *rows], SourceOptions())
    assert (header.data_start, header.is_ambiguous) == (1, False)


def test_a_first_row_that_could_be_header_or_data_is_ambiguous():
    assert find_header(
        list(zip(["ann", "bo", "cy"], TEXTS, strict=True)), SourceOptions()
    ).is_ambiguous


def test_dotted_paths_reach_into_objects_and_lists_and_leave_no_trace():
    rows = [
        {"a": {"b": {"c": "x"}, "d.e": 1}, "posts": [{"body": "p"}, {"body": "q"}]},
        {"a": None, "posts": []},
    ]
    frame = pl.DataFrame(rows)
    wide = add_path_columns(frame, ["posts.1.body", "a.nothing"])
    assert wide.drop("a", "posts").to_dict(as_series=False) == {
        "a.b.c": ["x", None],
        "a.d.e": [1, None],
        "posts.body": [["p", "q"], []],
        "posts.1.body": ["q", None],
    }
    assert drop_path_columns(wide).to_dicts() == rows
