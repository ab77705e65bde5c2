import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import tamis
from tamis import TamisError


@pytest.fixture
def parts(ticket_frame, folder):
    (folder / "parts").mkdir()
    for at, part in enumerate(ticket_frame.select("message").with_row_index("id").iter_slices(150)):
        part.write_parquet(f"parts/{at}.parquet")
    return "parts"


def test_each_shard_gets_the_rows_that_pass_the_filter(model, parts, command):
    wanted = tamis.predict(model, parts).table.filter(
        (pl.col("prediction") == "change_pin") & (pl.col("confidence") >= 0.99)
    )
    options = "--keep", "change_pin", "--min-confidence", 0.99, "--json"
    said = command("predict", model, "parts/*.parquet", "-o", "out/", *options).json
    assert (said["rows"], said["kept"]) == (600, wanted.height)
    assert 0 < wanted.height < 70
    assert len(list(Path("out").glob("*.parquet"))) == 4
    assert pl.read_parquet("out/*.parquet").equals(wanted)


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl.zst"])
def test_outputs_in_another_format_can_be_read_as_shards(model, parts, ending):
    tamis.predict(model, parts, f"out/*.{ending}")
    assert tamis.predict(model, "out").table["id"].cast(int).to_list() == list(range(600))


def test_only_what_changed_is_done_again(model, parts):
    def again(**options):
        before = {path: path.stat().st_mtime_ns for path in Path("out").glob("*.parquet")}
        assert tamis.predict(model, parts, "out/", **options).rows == 600
        after = {path: path.stat().st_mtime_ns for path in Path("out").glob("*.parquet")}
        return sorted(path.stem for path in after if after[path] != before.get(path))

    assert again() == list("0123")
    assert again() == []
    pl.read_parquet("parts/1.parquet").reverse().write_parquet("parts/1.parquet")
    Path("out/2.parquet").write_text("damaged")
    Path("out/3.parquet").unlink()
    assert again() == list("123")
    assert again(top=2) == list("0123")


def test_after_a_kill_no_row_is_lost_or_doubled(model, ticket_frame, folder):
    (folder / "parts").mkdir()
    rows = pl.concat([ticket_frame.select("message")] * 800).with_row_index("id")
    for at, part in enumerate(rows.iter_slices(12_000)):
        part.write_csv(f"parts/{at:02}.csv")
    line = [sys.executable, "-m", "tamis", "predict", model, "parts", "-o", "out/"]
    with subprocess.Popen(line) as process:
        while len(list(folder.glob("out/*.csv"))) < 3:
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert len(list(folder.glob("out/*.csv"))) < 40
    assert {pl.read_csv(path).height for path in folder.glob("out/*.csv")} == {12_000}
    assert "had been done before" in " ".join(tamis.predict(model, "parts", "out/").notes)
    assert pl.read_csv("out/*.csv")["id"].to_list() == list(range(rows.height))


def test_shards_may_spell_and_order_their_columns_differently(folder):
    Path("a.csv").write_text("text,label\ngood,yes\nbad,no\n")
    Path("b.csv").write_text("Label;Text\nyes;fine\nno;awful\n")
    Path("c.csv").write_text("text,label\n")
    model = tamis.train("*.csv", score=False).model
    assert model.predict(["fine", "awful"]).tolist() == ["yes", "no"]
    Path("d.csv").write_text("text,other\nfair,x\nfoul,y\n")
    with pytest.raises(TamisError, match=r'd\.csv has no column "label"'):
        tamis.train("*.csv")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parts", "-o", "parts/"], "holds the input"),
        (["parts", "-o", "parts/0.parquet"], "also an input"),
        (["none/*.csv", "-o", "out/"], "no file that matches"),
        (["parts", "-o", "out/", "--keep", "nothing"], "nothing"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(model, parts, command, arguments, cause):
    status, _, said = command("predict", model, *arguments)
    assert (status, said.count("\n")) == (1, 1)
    assert cause in said
    assert pl.read_parquet("parts/*.parquet").shape == (600, 2)
