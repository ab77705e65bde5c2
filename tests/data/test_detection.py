import bz2
import csv
import gzip
import io
import os
import pickle
import subprocess
import sys
import threading
import uuid
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis import TamisError
from tamis.data.formats import delimited
from tamis.data.formats.registry import FORMATS, load_function
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions
from tamis.data.writer import OUTPUT_SUFFIXES, write_table

TABLE = pl.DataFrame(
    {
        "message": [
            f"{words} {n}" for n in range(30) for words in ("my card is late", "a fee, again")
        ],
        "team": ["a", "b"] * 30,
    }
)
posix = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@pytest.fixture
def read(folder):
    def write_and_read(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(name, SourceOptions()).read_all().rows()

    return write_and_read


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "text")
    return file.getvalue()


def test_every_function_in_the_registry_exists():
    for entry in FORMATS:
        names = entry.read, entry.recognise, entry.has_sheets, entry.write, entry.extract_text
        for name in filter(None, names):
            assert callable(load_function(name))


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_what_is_written_is_recognised_without_its_name(folder, suffix):
    write_table([TABLE], f"a{suffix}")
    (folder / f"a{suffix}").rename("export")
    assert open_table("export", SourceOptions()).read_all().select(TABLE.columns).equals(TABLE)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.txt", '<?xml version="1.0"?>\n<a>b</a>\n', "XML"),
        ("a.dat", "<records>\n  <record>one</record>\n</records>\n", "XML"),
        ("a.xls", "<html>\n<table><tr><td>a</td></tr></table>\n", "HTML"),
        ("a.csv", "\n<!DOCTYPE html>\n<title>Sign in</title>\n", "HTML"),
        ("a.html", "Hello\n", "one HTML document"),
        ("a.txt", "{\\rtf1\\ansi\nHello\\par\n}", "RTF"),
        ("a.txt", "%PDF-1.7\n1 0 obj\n", "one PDF document"),
        ("a.yaml", "- text: a\n  label: b\n", "YAML"),
        ("a.enw", "%0 Journal Article\n%A Lee\n%T Otters\n", "a list of references"),
        ("a.txt", "RT Journal Article\nA1 Lee\nT1 Otters\n", "a list of references"),
        ("a.txt", "<1>\nUI  - 1\nAU  - Lee\nTI  - Otters\n", "a list of references"),
        ("a.mbox", "From a@b Mon\nMIME-Version: 1.0\n\nHi\n\n" * 2, "a mailbox"),
        ("a.zip", zipped("all.jsonl"), "a ZIP archive"),
        ("a.csv.bz2", bz2.compress(b"text\n"), "an archive"),
        ("a.png", b"\x89PNG\r\n\x1a\n", "a picture"),
        ("a.arrow", TABLE.write_ipc(None).getvalue(), "an Arrow file"),
        ("a.pkl", pickle.dumps(TABLE.rows()), "binary data"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_other_formats_are_refused(read, name, content, kind):
    with pytest.raises(TamisError, match=f"{name} is {kind}"):
        read(name, content)


@pytest.mark.parametrize(
    "lines",
    [
        ["<user> <user> hello", "<3 you"],
        ["<p><b>Great</b> film</p>", "<p>Dull</p>"],
        ["Lee, Ann", "Roy, Bo", "Fox, Cy"],
        ["Subject: my card", "Note: it is late"],
        ["FAQ - my card is late", "ATM - no cash", "PIN - blocked"],
        ["PT is my therapy", "I like it"],
        ["{sigh} again", "[1] more"],
    ],
)
def test_plain_lines_that_only_look_like_a_format(read, lines):
    assert read("a.txt", "\n".join(lines)) == [(line,) for line in lines]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("카드를 분실했습니다. 새 카드는 언제 도착하나요?", "cp949"),
        ("Zgubiłem kartę i proszę o szybką wysyłkę nowej, dziękuję za odpowiedź", "cp1250"),
        ("Ztratil jsem kartu a potřebuji co nejdříve novou, děkuji za odpověď", "iso8859-2"),
        ("Kartımı kaybettim, yeni kartım ne zaman ulaşır? Teşekkür ederim, sağ olun", "cp1254"),
        ("J’ai perdu ma carte à l’étranger, déjà bloquée, très ennuyé", "mac-roman"),
        ("J’ai perdu ma carte à l’étranger, déjà bloquée, très ennuyé", "cp1252"),
    ],
)
def test_legacy_encodings(read, text, encoding):
    assert read("a.tsv", f"text\tlabel\n{text}\ta\n".encode(encoding)) == [(text, "a")]


@posix
@pytest.mark.parametrize(
    "content",
    [TABLE.write_csv().encode(), gzip.compress(TABLE.write_ndjson().encode())],
    ids=["csv", "packed json"],
)
@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8"}, {"memory": 2_000_000_000}])
def test_a_named_pipe_is_read_once(folder, content, options):
    os.mkfifo("pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=[content], daemon=True).start()
    tamis.train("pipe", "m.tamis", label="team", **options)
    assert tamis.predict("m.tamis", ["a fee"]).table["prediction"].to_list() == ["b"]


@posix
def test_parquet_on_dev_stdin(folder):
    TABLE.write_parquet(content := io.BytesIO())
    command = [sys.executable, "-m", "tamis", "train", "/dev/stdin", "-o", "m.tamis"]
    done = subprocess.run(command, input=content.getvalue(), capture_output=True, check=True)
    assert b"Read 60 labelled rows" in done.stdout


@given(
    st.permutations(["id", "text", "label"]),
    st.sampled_from([None, "id", "label"]),
    st.integers(0, 30),
    st.integers(1, 9),
    st.sampled_from(",;|"),
    st.sampled_from([5, 1_000]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_two_stray_quotes_do_not_merge_rows(
    read, monkeypatch, names, absent, first, distance, separator, sample, newline
):
    monkeypatch.setattr("tamis.data.formats.sample.SAMPLE_ROWS", sample + 3)
    names = [name for name in names if name != absent]
    rows = [
        {"id": str(n), "text": f"the card {n} is late", "label": "ab"[n % 2]} for n in range(40)
    ]
    rows[first]["text"] = '"my card is late'
    rows[first + distance]["text"] = 'the screen is 5"'
    expected = [tuple(row[name] for name in names) for row in rows]
    content = "".join(separator.join(row) + newline for row in [names, *expected])
    assert read("a.csv", content) == expected


@pytest.mark.parametrize(
    ("names", "cell"),
    [
        (["text", "label"], "Hi Ann,\nthanks"),
        (["text", "label"], "Well, yes\nand, no\nmaybe"),
        (["text", "label"], "Hello,there\nagain"),
        (["id", "text"], "I paid\n1,000 dollars"),
        (["id", "text"], "My table:\n1,apples\n2,pears"),
    ],
)
@pytest.mark.parametrize("batch", [1, 1_000_000])
def test_a_cell_of_several_lines_stays_one(read, monkeypatch, names, cell, batch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", batch)
    rows = [{"id": str(n), "text": f"the card {n} is late", "label": "ab"[n % 2]} for n in range(9)]
    rows[5]["text"] = cell
    expected = [tuple(row[name] for name in names) for row in rows]
    csv.writer(text := io.StringIO()).writerows([names, *expected])
    assert read("a.csv", text.getvalue()) == expected


@pytest.mark.parametrize(
    "other",
    [lambda n: str(uuid.uuid5(uuid.NAMESPACE_URL, str(n))), lambda n: f"about the fee of day {n}"],
    ids=["random ids", "more prose"],
)
@pytest.mark.parametrize(("first", "last"), [(3, 6), (0, 1_500)])
def test_stray_quotes_beside_columns_with_no_fixed_shape(read, other, first, last):
    rows = [[f"the card {n} is late", other(n)] for n in range(1_600)]
    rows[first][0], rows[last][0] = '"my card is late', 'the screen is 5"'
    content = "".join(",".join(row) + "\n" for row in [["text", "other"], *rows])
    assert read("a.csv", content) == list(map(tuple, rows))


def test_a_table_with_whole_references_in_its_cells_is_a_table(read):
    record = "Found:\nPMID- 1\nTI  - Otters\n\n@misc{a,\ntitle = {b}}\nTY  - JOUR\nER  - "
    assert read("a.csv", f'text,label\n"{record}",a\n') == [(record, "a")]
