"""The start of a file, from which its format is detected."""

import io
import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tamis.data.header import SAMPLE_ROWS
from tamis.data.limits import MAX_DOCUMENT_BYTES
from tamis.data.source import Source

_SAMPLE_BYTES = 512
_SAMPLE_CHARACTERS = 200_000
_MIN_SAMPLE_LINES = 60
_SAMPLE_OBJECTS = 50
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_OBJECT_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_BETWEEN_OBJECTS = re.compile(r"[\s\[,]*")


class Sample:
    """The start of a file as bytes, text, lines or JSON. Each is read only when first used."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def first_bytes(self) -> bytes:
        """The first bytes, after decompression."""
        with self.source.open() as file:
            return file.read(_SAMPLE_BYTES)

    @cached_property
    def text(self) -> str:
        """The start as text, perhaps cut mid-line. Invalid bytes are left for readers to report."""
        encoding = self.source.encoding()
        with self.source.open(MAX_DOCUMENT_BYTES) as file:
            return io.TextIOWrapper(file, encoding, "replace").read(_SAMPLE_CHARACTERS)

    @cached_property
    def lines(self) -> list[str]:
        """The first lines of `text`, without the blank ones."""
        return [line for line in self.text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]

    @property
    def first_line(self) -> str:
        """The first line that is not blank, or the empty string."""
        return self.lines[0] if self.lines else ""

    @cached_property
    def json_objects(self) -> list[dict[str, Any]]:
        """The first objects of a JSON list or of JSON Lines. Empty for any other file."""
        if not _JSON_OBJECT_START.match(self.text):
            return []
        objects: list[dict[str, Any]] = []
        decoder = json.JSONDecoder(strict=False)
        position = 0
        while len(objects) < _SAMPLE_OBJECTS:
            if gap := _BETWEEN_OBJECTS.match(self.text, position):
                position = gap.end()
            try:
                value, position = decoder.raw_decode(self.text, position)
            except (ValueError, RecursionError):
                break
            if not isinstance(value, dict):
                break
            objects.append(value)
        return objects


def is_json(sample: Sample) -> bool:
    """Return whether a file is JSON. Its suffix counts too, because rows may be mere strings."""
    source = sample.source
    if source.suffix in _JSON_SUFFIXES:
        return True
    return not source.options.implies_table and bool(_JSON_OBJECT_START.match(sample.text))


def sample_lines(text: Iterable[str]) -> list[str]:
    """Take enough whole lines to show the layout of a table: fewer if they are long."""
    lines: list[str] = []
    size = 0
    for line in text:
        lines.append(line)
        size += len(line)
        if len(lines) >= (_MIN_SAMPLE_LINES if size > _SAMPLE_CHARACTERS else SAMPLE_ROWS):
            break
    return lines
