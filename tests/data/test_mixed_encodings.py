"""A file whose bytes fit no one encoding is refused, and its first bad line is named."""

import gzip

import pytest

from tamis.data.reader import open_table
from tamis.data.source import SourceOptions
from tamis.errors import TamisError


def read(path, encoding=None):
    return open_table(path, SourceOptions(encoding)).read_all()


def test_utf8_with_a_row_of_cp1252_is_not_guessed_at(tmp_path):
    rows = "".join(f"Grüße für März {n},a\n" for n in range(60))
    path = tmp_path / "a.csv"
    path.write_bytes(f"text,label\n{rows}".encode() + "schöne Grüße,b\n".encode("cp1252"))
    with pytest.raises(TamisError, match=r"mixes several\. Name it with --encoding"):
        read(path)
    path.write_bytes(f"text,label\n{rows}".encode("cp1252"))
    assert read(path)["text"][0] == "Grüße für März 0"


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.csv.gz"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(("good", "line"), [(60, "62"), (70_000, "70,002")])
def test_the_first_bad_line_is_named(tmp_path, name, end, good, line):
    content = f"text{end}{f'Grüße für März{end}' * good}".encode() + b"\xf6l\nmore\n\xfc\n"
    (path := tmp_path / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
    with pytest.raises(TamisError, match=f"^Line {line} of .* is not valid utf-8"):
        read(path, "utf-8")


def test_lines_are_counted_in_the_named_encoding(tmp_path):
    # The bytes of this letter are two line feeds in ASCII.
    content = "\ufefftext\n\u0a0a\n".encode("utf-16-be") + b"\xdc\x00\x00a"
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(TamisError, match=r"^Line 3 of"):
        read(path, "utf-16")
