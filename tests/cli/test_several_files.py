"""Commands that take several files at once."""

import polars as pl
import pytest

import tamis
from tamis.cli.main import run

RIS = "TY  - JOUR\nTI  - Statins in the old\nAB  - A trial of statins.\n{}ER  - \n"
SCOPUS = (
    "Authors,Title,Year,Source title,DOI,Abstract\n"
    "Li X.,Statins in the old,2020,Heart,10.1/a,A trial of statins.\n"
    "Roy B.,Aspirin and stroke,2021,Brain,10.1/b,A cohort on aspirin.\n"
)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("doi", ["DO  - 10.1/a\n", ""])
def test_add_takes_each_database_as_its_own_source(tmp_path, doi):
    (tmp_path / "embase.ris").write_text(RIS.format(doi))
    (tmp_path / "scopus.csv").write_text(SCOPUS)
    assert run(["add", "r.db", "embase.ris", "scopus.csv"]) == 0
    assert run(["add", "r.db", "--goal", "teach"]) == 0
    found = tamis.add("r.db")
    assert found.documents == 2
    sources = [(one.name, one.records, one.duplicates) for one in found.sources]
    assert sources == [("embase.ris", 1, 0), ("scopus.csv", 2, 1)]


def test_add_imports_no_file_if_one_fails(tmp_path):
    (tmp_path / "embase.ris").write_text(RIS.format(""))
    (tmp_path / "scopus.csv").write_text(SCOPUS)
    (tmp_path / "sums.csv").write_text("a,b\n1,2\n3,4\n")
    assert run(["add", "r.db", "embase.ris"]) == 0
    assert run(["add", "r.db", "scopus.csv", "sums.csv"]) == 1
    assert tamis.add("r.db").documents == 1


@pytest.mark.parametrize(
    "command", [["prepare", "--dedupe"], ["explore", "--preset", "fast", "--clusters", "2"]]
)
def test_shards_are_read_as_one_table(tmp_path, command):
    texts = ["my card is lost", "the card was stolen", "where is my parcel", "the parcel is late"]
    pl.DataFrame({"text": texts[:2]}).write_csv(tmp_path / "a.csv")
    pl.DataFrame({"text": texts[2:]}).write_parquet(tmp_path / "b.parquet")
    assert run([*command, "a.csv", "b.parquet", "-o", "out.csv"]) == 0
    assert pl.read_csv(tmp_path / "out.csv")["text"].to_list() == texts
