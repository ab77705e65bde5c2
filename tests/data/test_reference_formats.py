import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis import TamisError
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions

MEDLINE = """
PMID- 11
OWN - NLM
DP  - 2020 Feb
TI  - Otters of the
      Müller river
PG  - 12-19
LID - S1-2 [pii]
LID - 10.1/a_b [doi]
AB  - They eat 50% more
      TI  - fish & crabs.
FAU - Lee, Ann
AU  - Lee A
FAU - Roy, Bo
AU  - Roy B
MH  - Diet
OT  - river otter

PMID- 22
DP  - 1999
BTI - A book
"""
WEB_OF_SCIENCE = """\ufeffFN Clarivate Analytics Web of Science
VR 1.0
PT J
AU Lee, A
   Roy, B
AF Lee, Ann
   Roy, Bo
TI Otters of the
   Müller river
DE Diet; river
   otter
AB They eat 50% more TI - fish & crabs.
PY 2020
BP 12
EP 19
DI 10.1/a_b
ZZ a new tag
PM 11
ER

PT B
TI A book
EA DEC 1999
PM 22
ER

EF
"""
BIBTEX = r"""Scopus
EXPORT DATE: 1 May 2024

@string{nature = "Nature"}
@ARTICLE{lee2020,
  Title = {{Otters} of the
     M{\"u}ller \emph{river}},
  author = "Lee, Ann and Roy, Bo and others",
  journal = nature,
  abstract = {They eat 50% more TI - fish \& crabs.},
  keywords = {Diet}, keywords = {river otter},
  year = 2020, pages = {12--19}, doi = {10.1/a\_b}, pmid = {11}
}
@comment{no entry}
@book{lee2020, title = {A book}, date = {1999-05-01}, pmid = {22}}
"""
EXPECTED = {
    "title": ["Otters of the Müller river", "A book"],
    "abstract": ["They eat 50% more TI - fish & crabs.", None],
    "authors": [["Lee, Ann", "Roy, Bo"], None],
    "keywords": [["Diet", "river otter"], None],
    "year": ["2020", "1999"],
    "doi": ["10.1/a_b", None],
    "pmid": ["11", "22"],
    "start_page": ["12", None],
    "end_page": ["19", None],
}
FILES = {"a.nbib": MEDLINE, "a.ciw": WEB_OF_SCIENCE, "a.bib": BIBTEX}


@pytest.fixture
def read(folder):
    def write_and_read(name, content=None):
        if content is not None:
            (folder / name).write_bytes(content.encode())
        return open_table(name, SourceOptions()).read_all().to_dict(as_series=False)

    return write_and_read


@pytest.mark.parametrize("usual", FILES)
@pytest.mark.parametrize("name", [None, "a.txt", "a.ris", "savedrecs"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_references_have_the_same_columns_in_every_format(read, usual, name, newline):
    found = read(name or usual, FILES[usual].replace("\n", newline))
    assert {column: found[column] for column in EXPECTED} == EXPECTED


@pytest.mark.parametrize("name", FILES)
def test_exports_joined_end_to_end(read, name):
    assert read(name, FILES[name] * 2)["title"] == EXPECTED["title"] * 2


@pytest.mark.parametrize("name", FILES)
def test_a_project_takes_title_and_abstract_and_exports_them_as_ris(read, name):
    read(name, FILES[name])
    assert tamis.add("p.project", name).text == ["title", "abstract"]
    tamis.export("p.project", "out.ris")
    found = read("out.ris")
    assert sorted(found["title"]) == sorted(EXPECTED["title"])
    assert ["Lee, Ann", "Roy, Bo"] in found["authors"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_with_no_reference_is_refused(read, name):
    with pytest.raises(TamisError, match=r"has no .* Export it again"):
        read(name, "Your search found nothing.\n")


def test_medline_that_went_through_a_word_processor(read):
    typeset = MEDLINE.replace("TI  - Otters", "TI\xa0\xa0\u2013\xa0Otters")
    assert read("a.nbib", typeset)["title"] == EXPECTED["title"]


def test_a_cut_off_export_keeps_its_last_record(read):
    assert read("a.txt", WEB_OF_SCIENCE.partition("EA DEC")[0])["title"] == EXPECTED["title"]


def test_a_folder_of_exports_is_one_table_or_names_the_pattern(read, folder):
    for place, name in [("nbib", "1.nbib"), ("nbib", "2.nbib"), ("txt", "1.txt")]:
        (folder / place).mkdir(exist_ok=True)
        (folder / place / name).write_text(MEDLINE, "utf-8")
    assert read("nbib")["pmid"] == ["11", "22"] * 2
    with pytest.raises(TamisError, match=r"list of references \(MEDLINE\).*'txt.\*\.txt'"):
        read("txt")


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"{\'E}cole \c{c}a \v Sk Gro\ss{} {\o} \'{\i}", "École ça Šk Groß ø í"),
        (r"$\beta$-blockers at $p<0.05$, CO$_2$", "β-blockers at p<0.05, CO_2"),
        (r"from $5 to $6, or \$7, in 5\% of R&D", "from $5 to $6, or $7, in 5% of R&D"),
        (r"\textit{E. coli} {\textless}5 {[}1] \url{a.org/b}", "E. coli <5 [1] a.org/b"),
    ],
)
def test_latex_becomes_plain_text(read, latex, text):
    assert read("a.bib", f"@misc{{a, title = {{{latex}}}}}")["title"] == [text]


def test_endnotes_bibtex_has_no_keys(read):
    found = read(
        "a.txt", "@article{\n   author = {{Water and Air Board}},\n   title = {A}\n}\n" * 2
    )
    assert found["authors"] == [["Water and Air Board"]] * 2


def test_a_broken_bibtex_entry_is_not_skipped(read):
    with pytest.raises(TamisError, match=r"line 2 of a\.bib"):
        read("a.bib", "@misc{a, title={A}}\n@misc{b, title={B}\n@misc{c, title={C}}\n")


def test_tweets_are_not_mistaken_for_bibtex(read):
    assert read("a.txt", "@ann (hi), x = 1\n@bo {sigh}\n")["text"] == [
        "@ann (hi), x = 1",
        "@bo {sigh}",
    ]


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
@given(st.lists(st.permutations(["TY  - JOUR", "TI  - A", "AB  - B"]), min_size=1, max_size=4))
def test_ris_fields_may_come_in_any_order(read, name, records):
    found = read(name, "".join("\n".join([*fields, "ER  - ", "\n"]) for fields in records))
    assert found == {
        name: [value] * len(records)
        for name, value in [("title", "A"), ("abstract", "B"), ("type_of_reference", "JOUR")]
    }


def test_endnotes_keywords_stay_a_list(read):
    found = read(
        "a.ris", "TY  - JOUR\nTI  - A\nlong title\nKW  - Diet\nriver\n  otter\nFish\nER  - \n"
    )
    assert found["title"] == ["A long title"]
    assert found["keywords"] == [["Diet", "river otter", "Fish"]]
