"""The same paper from several databases is one document, and two papers never are."""

import shutil
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tamis
from tamis.data.references.citations import first_surname, read_citations
from tamis.project.annotations import AnnotationLog, Judgement, record_judgement
from tamis.project.documents import read_document
from tamis.project.full_text_search import index_next_batch, search
from tamis.project.store import Project

P = "review.tamis.db"
TITLE = "Diet of otters in Scottish rivers: a cohort study"
ABSTRACT = "Otters eat eels."


def paper(**cells):
    return {"title": TITLE, "abstract": None} | cells


def add_all(*tables):
    Path(P).unlink(missing_ok=True)
    return [tamis.add(P, table) for table in tables][-1]


def exported():
    return tamis.export(P, predictions=False).table


def shown():
    with Project(P) as project:
        return [
            "\n".join(read_document(project, n)[0].values())
            for n in AnnotationLog(project).random_order.tolist()
        ]


@pytest.mark.parametrize(
    "cells",
    [
        {"DOI": "10.1000/AB_c(1)"},
        {"doi": "https://dx.doi.org/10.1000/ab_c%281%29"},
        {"doi": " doi: 10.1000/ab_c(1). "},
        {"DI": "10.1000/ab_c(1) [doi]"},
        {"doi": r"{10.1000/ab\_c(1)}"},
        {"doi": '="10.1000/ab_c(1)"'},
        {"doi": "n/a", "urls": ["https://a.example", "http://doi.org/10.1000/ab_c(1)"]},
    ],
)
def test_a_doi_is_read_in_any_spelling(cells):
    assert read_citations(pl.DataFrame([cells]))[0].doi == "10.1000/ab_c(1)"


@pytest.mark.parametrize(
    ("cells", "pmid"),
    [
        ({"PubMed ID": 123.0}, "123"),
        ({"pmid": "PMID: 123"}, "123"),
        ({"Extra": "Place: Oslo\nPMID: 123\nPMCID: PMC9"}, "123"),
        ({"url": "https://pubmed.ncbi.nlm.nih.gov/123/"}, "123"),
        ({"custom5": "123", "name_of_database": ["Embase", "Medline"]}, "123"),
        ({"accession_number": "123", "database_provider": "NLM"}, "123"),
        ({"accession_number": "123", "name_of_database": "CINAHL"}, ""),
        ({"pmid": "0"}, ""),
    ],
)
def test_a_pmid_is_read_where_each_database_puts_it(cells, pmid):
    assert read_citations(pl.DataFrame([cells]))[0].pmid == pmid


@pytest.mark.parametrize(
    "authors",
    [
        "van Müller, Anna",
        "van Muller AB, Li X",
        "van Mueller A.B., Li X.",
        "Anna B. van Müller and Xi Li",
        "A.-B. van Muller",
        "VAN MULLER A",
        "Muller AB Jr",
        "Muller et al.",
    ],
)
def test_the_first_author_is_known_in_any_style(authors):
    assert first_surname(authors) == "muller"


SAME = {
    "DOI": (paper(doi="10.1/a"), paper(doi="DOI:10.1/A", title=f"[{TITLE.upper()}].")),
    "no subtitle": (paper(doi="10.1/a"), paper(doi="10.1/a", title=TITLE.partition(":")[0])),
    "no title": (paper(doi="10.1/a"), paper(doi="10.1/a", title=None)),
    "spelling": (
        paper(doi="10.1/a", title="TNF-α and <i>tumour</i> growth"),
        paper(doi="10.1/a", title="TNF alpha & tumor growth"),
    ),
    "PMID": (paper(pmid="7"), paper(pmid="7", title="Was Fischotter fressen")),
    "two PMIDs": (paper(doi="10.1/a", pmid="7"), paper(doi="10.1/a", pmid="8")),
    "author": (
        paper(year="2020", authors="Ross, Ann; Li, Xi", doi="10.1/a"),
        paper(year="2020 Mar", authors="Ross A, Li X", title=TITLE.replace(":", " -")),
    ),
}
DIFFERENT = {
    "DOIs": (paper(doi="10.1/a", abstract=ABSTRACT), paper(doi="10.1/b", abstract=ABSTRACT)),
    "DOIs with one PMID": (paper(doi="10.1/a", pmid="7"), paper(doi="10.1/b", pmid="7")),
    "PMIDs": (paper(pmid="7"), paper(pmid="8")),
    "chapters": (
        paper(doi="10.1/a", title="Otters: diet", abstract=ABSTRACT * 20),
        paper(doi="10.1/a", title="Otters: dens", abstract=ABSTRACT * 20),
    ),
    "parts": (paper(doi="10.1/a", title=f"{TITLE}. Part {n}") for n in ("I", "II")),
    "a word": (paper(doi="10.1/a", title=f"{TITLE} of {who}") for who in ("males", "females")),
    "years": (paper(title="Editorial", year=year, author="Ross, A") for year in ("2020", "2021")),
}


@pytest.mark.parametrize("case", SAME)
def test_records_of_one_paper_are_one_document(folder, case):
    first, second = SAME[case]
    second = second | {"abstract": ABSTRACT}
    for tables in ([[first], [second]], [[second], [first]], [[first, second]]):
        assert add_all(*tables).documents == 1
        assert exported().height == 2
        assert ABSTRACT in shown()[0]
    assert tamis.prepare([first, second], dedupe=True).table["abstract"].to_list() == [ABSTRACT]


@pytest.mark.parametrize("case", DIFFERENT)
def test_two_papers_stay_apart(folder, case):
    first, second = DIFFERENT[case]
    for tables in ([[first], [second]], [[first, second]]):
        assert add_all(*tables).documents == 2
        again = tamis.add(P, [second, first])
        assert (again.known, again.documents) == (2, 2)
    assert tamis.prepare([first, second], dedupe=True).table.height == 2


def test_sentences_of_one_paper_stay_apart(folder):
    rows = [
        {"text": text, "title": TITLE, "doi": "10.1/a"} for text in ("We counted.", "They ate.")
    ]
    assert tamis.add(P, rows, text="text").documents == 2
    assert tamis.prepare(rows, dedupe=True, text="text").table.height == 2


# The first two have nothing in common but the third.
LINKED = (
    [{"Title": TITLE, "DOI": "10.1/a", "label": "relevant"}],
    [{"title": "Was Fischotter fressen", "abstract": ABSTRACT, "pmid": 7}],
    [{"Title": TITLE, "Abstract Note": None, "DOI": "10.1/A", "Extra": "PMID: 7"}],
)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_later_record_links_two_documents_in_any_order(folder, order):
    added = add_all(*(LINKED[n] for n in order))
    assert (added.documents, added.labelled) == (1, 1)
    assert exported()["label"].to_list() == ["relevant"] * 3
    assert [ABSTRACT in text for text in shown()] == [True]
    assert tamis.prepare(P).table.height == 1


def test_merged_documents_keep_peoples_labels_and_are_found_once(folder):
    tamis.add(P, [paper(doi="10.1/a"), paper(title="Otters dine", pmid="7")], classes=["in", "out"])
    with Project(P) as project, project.write_transaction():
        index_next_batch(project)
        record_judgement(project, Judgement(None, 0, "ana", 0, "label", (1,), "random"))
    added = tamis.add(P, [paper(doi="10.1/a", pmid="7", abstract=ABSTRACT)])
    assert "1 document of the project turned out to be the same paper" in added.notes[-1]
    with Project(P) as project, project.write_transaction():
        assert search(project, "otters", 5)[:2] == search(project, "eels", 5)[:2] == ([0], 1)
        # Somebody still had the other one on the screen.
        record_judgement(project, Judgement(None, 1, "ben", 0, "label", (1,), "random"))
    assert exported()["label", "labelled_by"].rows() == [("in", "ana, ben")] * 3


@st.composite
def searches(draw):
    """Files with records of four papers, of which two share a title. Any record has a DOI."""
    files = []
    for source in range(draw(st.integers(1, 3))):
        numbers = draw(st.lists(st.integers(0, 3), min_size=1, max_size=3, unique=True))
        files.append(
            [
                {
                    "title": draw(st.sampled_from([str.upper, str.lower]))(f"Paper {min(n, 2)}"),
                    "abstract": draw(st.sampled_from([None, f"About {n}, {source}."])),
                    "doi": f"{draw(st.sampled_from(['', 'https://doi.org/']))}10.1/{n}",
                    "record": f"{n} {source}",
                    "label": draw(st.sampled_from([None, f"class {n}"])),
                }
                for n in numbers
            ]
        )
    return files


@settings(max_examples=25)
@given(searches())
def test_no_row_label_or_abstract_is_lost_and_adding_again_changes_nothing(folder, files):
    rows = [row for file in files for row in file]
    papers = {row["record"][0] for row in rows}
    labels = {row["record"][0]: row["label"] for row in rows if row["label"]}
    assert add_all(*files).documents == len(papers)
    table = exported()
    assert table["record", "label"].rows() == [
        (r["record"], labels.get(r["record"][0])) for r in rows
    ]
    with_abstract = {row["record"][0] for row in rows if row["abstract"]}
    assert sum("About" in text for text in shown()) == len(with_abstract)
    for again in (*files, table):
        assert tamis.add(P, again).known == len(again)
    assert exported().equals(table)


def write_exports():
    Path("embase.ris").write_text(
        f"TY  - JOUR\nT1  - {TITLE}\nDO  - 10.1/a\nER  - \n"
        "TY  - JOUR\nT1  - Seals\nA1  - Li, X.\nY1  - 2021\nER  - \n"
    )
    Path("zotero.csv").write_text(
        "Title,Abstract Note,DOI,Author,Publication Year\n"
        f'{TITLE},{ABSTRACT},10.1/A,,\nSeals.,,,"Li, Xi",2021\nVoles,They dig.,10.1/c,,\n'
    )


def test_add_reports_records_and_duplicates_by_source(command):
    write_exports()
    command("add", P, "embase.ris")
    lines = [line.split() for line in command("add", P, "zotero.csv").out.splitlines()]
    assert lines[2:5] == [
        ["source", "records", "duplicates"],
        ["embase.ris", "2", "0"],
        ["zotero.csv", "3", "2"],
    ]
    again = command("add", P, "zotero.csv", "--json").json
    assert (again["records"], again["duplicates"], again["documents"]) == (3, 3, 3)
    assert again["sources"] == [
        {"name": "embase.ris", "records": 2, "duplicates": 0},
        {"name": "zotero.csv", "records": 3, "duplicates": 2},
    ]
    at_once = tamis.add("other.tamis.db", [Path("embase.ris"), Path("zotero.csv")])
    assert at_once.to_dict()["sources"] == again["sources"]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "ris", "jsonl"])
def test_an_export_of_several_databases_comes_back_as_known_rows(folder, ending):
    write_exports()
    add_all("embase.ris", "zotero.csv")
    tamis.export(P, f"out.{ending}", predictions=False)
    back = tamis.add(P, f"out.{ending}")
    assert (back.added, back.copies, back.documents) == (0, 0, 3)


def test_a_known_positive_is_not_taken_for_a_paper_with_another_doi(folder):
    tamis.add(P, [paper(doi="10.1/a"), paper(title="Seals", pmid="7")], classes=["relevant"])
    added = tamis.add(P, positives=[paper(doi="10.1/b"), {"pmid": "7"}], positive="relevant")
    assert added.added == 1
    assert exported()["label"].to_list() == [None, "relevant", "relevant"]


def test_duplicates_in_a_project_of_format_2_are_merged_by_the_next_import(folder):
    shutil.copy(Path(__file__).with_name("formats") / "papers" / "2.tamis.db", P)
    added = tamis.add(P, [{"title": "Seals", "abstract": "They dive.", "doi": "10.1/B"}])
    assert (added.documents, added.labelled) == (2, 1)
    assert exported()["label"].to_list() == ["relevant", None, "relevant", None]
    assert sorted(text.split("\n")[1] for text in shown()) == [ABSTRACT, "They dive."]


def test_an_early_file_of_format_3_opens_whole(folder):
    shutil.copy(Path(__file__).with_name("formats") / "papers" / "3.tamis.db", P)
    added = tamis.add(P)
    assert (added.documents, added.labelled) == (2, 1)
    assert [(one.records, one.duplicates) for one in added.sources] == [(3, 1), (2, 2)]
    assert exported()["label"].to_list() == ["relevant", "relevant", None, "relevant"]
    styles = tamis.export(P).origin.styles()
    assert styles.drop_nulls("link").rows() == [
        (2, "title", False, None, "https://a.example/seals")
    ]


@pytest.mark.parametrize("more", [{}, {"doi": ["10.1/a", None, None]}])
@pytest.mark.parametrize("step", [1, -1])
def test_a_row_whose_blank_text_was_filled_in_is_the_same_row(folder, step, more):
    rows = {"id": [1, 2, 3], "title": ["Otters", "Seals", "Voles"]} | more
    labelled = rows | {"abstract": [None] * 3, "label": ["in", "out", None]}
    abstracts = ["They eat eels.", "They dive.", None]
    for table in [labelled, rows | {"abstract": abstracts}][::step]:
        added = tamis.add(P, table, text=["title", "abstract"])
        with Project(P) as project, project.write_transaction():
            index_next_batch(project)
    assert (added.known, added.documents) == (3, 3)
    assert exported()["abstract", "label"].rows() == list(
        zip(abstracts, labelled["label"], strict=True)
    )
    with Project(P) as project:
        assert search(project, "eels", 5)[0] == [0]
    assert tamis.add(P, {"title": ["Seals"], "abstract": ["They dive."]}).added == 0
    assert tamis.add(P, {"id": [9], "title": ["Voles"], "abstract": ["They dig."]}).added == 1
