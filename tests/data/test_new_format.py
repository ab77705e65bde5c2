"""A new file format is one module and one line in the registry, as a copy of the package shows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tamis

# tamis refuses XML unless a format claims it, so this is the hardest kind of format to add.
MODULE = """
from xml.etree import ElementTree

import polars as pl


def recognise(sample):
    return b"<notes>" in sample.first_bytes


def read(source):
    yield pl.DataFrame([note.attrib for note in ElementTree.fromstring(source.read_bytes())])


def write(frames, file):
    root = ElementTree.Element("notes")
    for frame in frames:
        for row in frame.iter_rows(named=True):
            ElementTree.SubElement(root, "note", row)
    file.write(ElementTree.tostring(root, xml_declaration=True))
"""
ENTRY = (
    'Format("Notes XML", (".notes",), "notes:read", "notes:recognise", in_container=True, '
    'write="notes:write", output_suffixes=(".notes",)),'
)
CSV = "text,label\nmy card is late,card\na fee again,fee\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs the command from a copy of tamis that has the new format, and returns its output."""
    root = tmp_path_factory.mktemp("new_format")
    shutil.copytree(Path(tamis.__file__).parent, root / "tamis")
    formats = root / "tamis" / "data" / "formats"
    (formats / "notes.py").write_text(MODULE)
    registry = (formats / "registry.py").read_text()
    assert registry.count("\nFORMATS = (\n") == 1
    (formats / "registry.py").write_text(
        registry.replace("\nFORMATS = (\n", f"\nFORMATS = (\n    {ENTRY}\n")
    )

    def run_command(*arguments):
        result = subprocess.run(
            [sys.executable, "-m", "tamis", *arguments],
            env=os.environ | {"PYTHONPATH": str(root), "COLUMNS": "1000"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_command


def test_a_new_format_is_written_and_is_recognised_without_its_suffix(run, folder):
    (folder / "in.csv").write_text(CSV)
    run("prepare", "in.csv", "-o", "out.notes")
    assert '<note text="a fee again" label="fee" />' in (folder / "out.notes").read_text()
    (folder / "out.notes").rename(folder / "export")
    run("prepare", "export", "-o", "back.csv")
    assert (folder / "back.csv").read_text() == CSV


def test_a_folder_of_files_in_a_new_format_is_one_table(run, folder):
    (folder / "parts").mkdir()
    (folder / "parts/1.notes").write_text(
        '<notes><note text="my card is late" label="card"/></notes>'
    )
    (folder / "parts/2.notes").write_text('<notes><note text="a fee again" label="fee"/></notes>')
    run("prepare", "parts", "-o", "all.csv")
    assert (folder / "all.csv").read_text() == CSV


def test_the_help_lists_a_new_format(run):
    assert "Notes XML" in " ".join(run("train", "--help").split())
