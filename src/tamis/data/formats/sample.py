"""The start of a file, by which its format is recognised. Each view is read once, if at all."""

import io
import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tamis.data.header import SAMPLE_ROWS
from tamis.data.limits import LARGEST_DOCUMENT
from tamis.data.source import Source

_SAMPLE_BYTES = 512
_SAMPLE_CHARACTERS = 200_000
_FEWEST_SAMPLE_LINES = 60
_SAMPLE_RECORDS = 50
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_OBJECT = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_BETWEEN_RECORDS = re.compile(r"[\s\[,]*")


class Sample:
    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def first_bytes(self) -> bytes:
        with self.source.open() as file:
            return file.read(_SAMPLE_BYTES)

    @cached_property
    def start(self) -> str:
        """It may end within a line. Bytes that are no text are left for the reader to report."""
        encoding = self.source.encoding()
        with self.source.open(LARGEST_DOCUMENT) as file:
            return io.TextIOWrapper(file, encoding, "replace").read(_SAMPLE_CHARACTERS)

    @cached_property
    def filled_lines(self) -> list[str]:
        """The lines of `start` that are not blank."""
        return [line for line in self.start.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The first objects of a JSON list or of JSON Lines."""
        found: list[dict[str, Any]] = []
        decoder, place = json.JSONDecoder(strict=False), 0
        while len(found) < _SAMPLE_RECORDS and _JSON_OBJECT.match(self.start):
            gap = _BETWEEN_RECORDS.match(self.start, place)
            try:
                record, place = decoder.raw_decode(self.start, gap.end() if gap else place)
            except (ValueError, RecursionError):
                break
            if not isinstance(record, dict):
                break
            found.append(record)
        return found


def is_json(sample: Sample) -> bool:
    """JSON has no mark of its own, and rows may be mere strings, so here the name counts too."""
    source = sample.source
    if source.suffix in _JSON_SUFFIXES:
        return True
    return not source.options.tabular and bool(_JSON_OBJECT.match(sample.start))


def sample_lines(text: Iterable[str]) -> list[str]:
    """Enough whole lines to show the layout of a table."""
    lines: list[str] = []
    size = 0
    for line in text:
        lines.append(line)
        size += len(line)
        if len(lines) >= (_FEWEST_SAMPLE_LINES if size > _SAMPLE_CHARACTERS else SAMPLE_ROWS):
            break
    return lines
