"""Each database's names for the title, year, journal and so on lead to the same fields."""

import polars as pl
import pytest
import rispy

import tamis

HEADERS = {
    "wos": "Article Title,Authors,Publication Year,Source Title,DOI,Abstract",
    "wos_tags": "TI,AU,PY,SO,DI,AB",
    "scopus": "Title,Authors,Year,Source title,DOI,Abstract",
    "pubmed": "Title,Authors,Publication Year,Journal/Book,DOI,Citation",
    "zotero": "Title,Author,Publication Year,Publication Title,DOI,Abstract Note",
}
RIS = (
    "TY  - JOUR\nTI  - Statins in the old\nAU  - Li, X\nAU  - Ng, Y\nPY  - 2020\nJO  - Heart\n"
    "DO  - 10.1/a\nAB  - A trial of statins.\nER  - \n"
)


def exported_from(database, folder):
    row = "Aspirin and stroke,Roy B,2021,Brain,10.1/b,A cohort on aspirin."
    (path := folder / f"{database}.csv").write_text(f"{HEADERS[database]}\n{row}\n")
    return path


def fields_in(path):
    names = ("title", "authors", "year", "journal_name", "doi")
    return [tuple(one.get(name) for name in names) for one in rispy.loads(path.read_text())]


@pytest.mark.parametrize("database", HEADERS)
def test_ris_has_the_standard_tags_and_comes_back_as_the_same_rows(tmp_path, database):
    project, output = tmp_path / "r.db", tmp_path / "out.ris"
    tamis.add(project, exported_from(database, tmp_path))
    tamis.export(project, output)
    assert fields_in(output) == [("Aspirin and stroke", ["Roy B"], "2021", "Brain", "10.1/b")]
    assert tamis.add(project, output).known == 1


@pytest.mark.parametrize("database", HEADERS)
@pytest.mark.parametrize("step", [1, -1])
def test_two_databases_fill_the_same_fields(tmp_path, database, step):
    project = tmp_path / "r.db"
    (tmp_path / "embase.ris").write_text(RIS)
    tamis.add(project, [tmp_path / "embase.ris", exported_from(database, tmp_path)][::step])
    tamis.export(project, tmp_path / "out.ris")
    tamis.export(project, tmp_path / "out.csv")
    assert fields_in(tmp_path / "out.ris")[::step] == [
        ("Statins in the old", ["Li, X", "Ng, Y"], "2020", "Heart", "10.1/a"),
        ("Aspirin and stroke", ["Roy B"], "2021", "Brain", "10.1/b"),
    ]
    table = pl.read_csv(tmp_path / "out.csv").rename(str.lower)
    title = next(name for name in ("title", "article title", "ti") if name in table)
    year = next(name for name in ("year", "publication year", "py") if name in table)
    rows = table.select(title, year).rows()[::step]
    assert rows == [("Statins in the old", 2020), ("Aspirin and stroke", 2021)]
    for name in ("out.ris", "out.csv"):
        assert tamis.add(project, tmp_path / name).known == 2


def test_a_second_title_column_of_one_file_fills_nothing(tmp_path):
    rows = {"Title": ["A", None], "Titel": ["B", "C"], "Abstract": ["On otters.", "On baboons."]}
    tamis.add(tmp_path / "r.db", rows)
    assert tamis.export(tmp_path / "r.db").table["Title"].to_list() == ["A", None]
