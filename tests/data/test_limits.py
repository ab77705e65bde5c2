import json
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis import TamisError
from tamis.data.files import import_zstd
from tamis.data.formats.json_schema_scan import SchemaScanner
from tamis.data.writer import write_table

CAPPED = """
import resource, sys, tamis
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name in sys.argv[1:]:
    try:
        tamis.train(name)
    except tamis.TamisError as error:
        print(error)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def packed(name, piece, times):
    with import_zstd().open(name, "wb") as file:
        file.writelines([b"text,label\n", *[piece] * times])
    return name


def understated(name):
    """A workbook whose sheet is far larger than both of its headers say."""
    write_table([pl.DataFrame({"text": ["MARK"], "label": ["x"]})], "plain.xlsx")
    with (
        zipfile.ZipFile("plain.xlsx") as plain,
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for entry in plain.namelist():
            archive.writestr(entry, plain.read(entry).replace(b"MARK", b"a " * 500_000))
        size = archive.getinfo("xl/worksheets/sheet1.xml").file_size
    stated = size.to_bytes(4, "little"), (1_000).to_bytes(4, "little")
    Path(name).write_bytes(Path(name).read_bytes().replace(*stated))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_past_each_limit_a_file_is_refused_in_little_time_and_memory(folder):
    rows = [{"text": "a", "label": "b", f"k{number}": 1} for number in range(50_000)]
    texts = {
        "wide.csv": ("a," * 200_000 + "a\n") * 3,
        "keys.jsonl": "\n".join(map(json.dumps, rows)),
        "keys.json": json.dumps(rows),
        "deep.jsonl": ('{"a":' * 500 + "1" + "}" * 500 + "\n") * 2,
        "line.txt": "a" * 101_000_000,
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(101_000_000))
    understated("understated.xlsx")
    repeated = pl.repeat("a b " * 2_000, 15_000, eager=True)
    pl.DataFrame({"text": repeated, "label": "x"}).write_parquet("bomb.parquet")
    causes = {
        "wide.csv": "200,001 columns",
        "keys.jsonl": "2,000 different keys",
        "keys.json": "2,000 different keys",
        "deep.jsonl": "nested over 50",
        "line.txt": "a line of over 100 MB",
        "bomb.xlsx": "500 times its size",
        "understated.xlsx": "larger than its declared",
        "bomb.parquet": "500 times its size",
        packed("bomb.csv.zst", b"a,b\n" * 250_000, 3_000): "500 times its size",
    }
    done = subprocess.run([sys.executable, "-c", CAPPED, *causes], capture_output=True, text=True)
    *said, kilobytes = done.stdout.splitlines()
    assert [
        cause for cause, line in zip(causes.values(), said, strict=True) if cause not in line
    ] == []
    assert int(kilobytes) < 900_000
    Path("line.txt").unlink()


def test_a_stream_may_have_any_compression_ratio(model, folder, monkeypatch):
    monkeypatch.setattr("tamis.data.limits._SMALL_FILE_BYTES", 1_000)
    name = packed("rows.csv.zst", b"change my pin,a\n" * 1_000, 100)
    with pytest.raises(TamisError, match="500 times"):
        tamis.train(name)
    assert tamis.predict(model, name, "out.parquet").rows == 100_000


_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.just(0.5)
    | st.text('a"\\[{:é', max_size=40),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"}', max_size=2), inner),
    max_leaves=6,
)


def kinds(value, path=()):
    yield path, type(value), value is True
    pairs = value.items() if isinstance(value, dict) else []
    for key, inner in [(0, one) for one in value] if isinstance(value, list) else pairs:
        yield from kinds(inner, (*path, key))


@given(st.lists(_VALUES, max_size=8))
def test_the_schema_scanner_reports_exactly_the_new_keys_and_types(values):
    shape, seen = SchemaScanner("It"), set()
    for value in values:
        own = set(kinds(value))
        assert shape.update(json.dumps(value).encode() + b"\n") == bool(own - seen)
        seen |= own


def test_a_key_or_type_that_comes_late_is_kept(model, folder):
    rows = [{"message": "change my pin", "n": 1}] * 80_000 + [{"message": "a", "n": 0.5, "z": [1]}]
    Path("late.jsonl").write_text("\n".join(map(json.dumps, rows)))
    table = tamis.predict(model, "late.jsonl").table
    assert (table["n"].dtype, table["n", "z"].row(-1)) == (pl.Float64, (0.5, [1]))
