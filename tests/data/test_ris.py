import polars as pl
import pytest
import rispy
from hypothesis import given
from hypothesis import strategies as st

from tamis import TamisError
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions
from tamis.data.writer import write_table

RIS = """TY  - JOUR
TI  - Nudging doctors
AU  - Müller, A
AU  - Ito, B
AB  - First part,
that runs on.
AB  - Second part.
SN  - 1111
SN  - 2222
UR  - https://example.org/a;b
LB  - shelf 3
N1  - <p>ASReview_relevant</p>
N1  - read again
ZZ  - odd
ER  - 

TY  - BOOK
T1  - Old tags
N2  - An abstract.
N1  - ASReview_irrelevant
ER  - 

TY  - JOUR
TI  - Unseen
N1  - ASReview_not_seen
ER  - 
"""  # noqa: W291


def read(path):
    return open_table(path, SourceOptions()).read_all()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ris", RIS.encode()),
        ("a.RIS", RIS.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.txt", ("Provider: a database\n\n1.\n" + RIS).encode("utf-16")),
        ("a.ris", RIS.replace("  - ", " - ").encode()),
        ("a.ris", RIS.replace("TI  - ", "TI\xa0 \u2013\xa0").encode()),
        ("a.ris", RIS.replace("ER  - \n", "").encode()),
    ],
)
def test_references_as_managers_write_them(folder, name, content):
    (folder / name).write_bytes(content)
    frame = read(name)
    assert frame["title"].to_list() == ["Nudging doctors", "Old tags", "Unseen"]
    assert frame["abstract"].to_list() == [
        "First part, that runs on. Second part.",
        "An abstract.",
        None,
    ]
    assert frame["label"].to_list() == ["relevant", "irrelevant", None]
    first = frame.row(0, named=True)
    assert (first["authors"], first["issn"]) == (["Müller, A", "Ito, B"], ["1111", "2222"])
    assert (first["urls"], first["notes"]) == (["https://example.org/a;b"], ["read again"])
    assert (first["ZZ"], first["reference_label"]) == ("odd", "shelf 3")


def test_what_was_read_is_written_whole_and_another_reader_agrees(folder):
    (folder / "a.ris").write_text(RIS, "utf-8")
    frame = read("a.ris")
    write_table([frame.with_columns(asreview_label=pl.Series([1, 0, None]))], "b.ris")
    assert read("b.ris")[frame.columns].equals(frame)
    theirs = rispy.load(folder / "b.ris", encoding="utf-8")
    assert [one["type_of_reference"] for one in theirs] == ["JOUR", "BOOK", "JOUR"]
    assert [one["notes"][0][9:] for one in theirs] == ["relevant", "irrelevant", "not_seen"]


@given(st.lists(st.text("aZ \n\r\x85\u2028-TYER", max_size=30), min_size=1, max_size=4))
def test_text_cannot_start_a_tag(folder, texts):
    texts = [f"x{text}\nER  - \nTY  - JOUR\n{text}x" for text in texts]
    write_table([pl.DataFrame({"text": texts, "mine": texts})], "a.ris")
    frame = read("a.ris")
    for column in ("abstract", "mine"):
        assert [cell.split() for cell in frame[column]] == [text.split() for text in texts]


def test_an_ris_file_with_no_reference_is_refused(folder):
    (folder / "a.ris").write_text("title,abstract\na,b\n")
    with pytest.raises(TamisError, match="no RIS reference"):
        read("a.ris")
