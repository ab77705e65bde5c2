"""RIS, the format of reference managers, with the notes in which ASReview keeps its labels."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, product
from string import ascii_uppercase, digits
from typing import Any, BinaryIO

import polars as pl
import rispy

from tamis.data.cells import value_as_text
from tamis.data.names import plain
from tamis.data.source import Source
from tamis.errors import TamisError

RELEVANT, IRRELEVANT = "relevant", "irrelevant"
ASREVIEW_LABEL = "asreview_label"
"""A column of 1, 0 or nothing. It is written as the note that ASReview reads."""

_MARKS = {"ASReview_relevant": 1, "ASReview_irrelevant": 0, "ASReview_not_seen": None}
_TAGS = ["".join(tag) for tag in product(ascii_uppercase, ascii_uppercase + digits)]
# LB is a reference manager's own label, and no class.
_NAMES = {tag: rispy.TAG_KEY_MAPPING.get(tag, tag) for tag in _TAGS} | {"LB": "reference_label"}
_TAG_OF = {name: tag for tag, name in _NAMES.items() if tag not in ("ER", "UK")}
_OTHER_SPELLINGS = {"text": "AB", "body": "AB", "author": "AU", "url": "UR", "journal": "JO"}
_TEXTS = {"title": "primary_title", "abstract": "notes_abstract"}
# A column that RIS has no tag for.
_OWN_NOTE = re.compile(r"tamis_(.+?): (.*)", re.DOTALL)
_LOOSE_TAG = re.compile(r"^[\ufeff\s]*([A-Z][A-Z0-9])\s{1,2}[-\u2010-\u2015](?:\s|$)")


def is_ris(head: list[str]) -> bool:
    tags = [found[1] for line in head if (found := _LOOSE_TAG.match(line.rstrip()))]
    return tags[:1] == ["TY"] and len(set(tags)) > 2


def read_ris(source: Source) -> Iterator[pl.DataFrame]:
    """A row for each reference. A tag that comes more than once gives a list."""
    with source.text() as text:
        # Left to itself, rispy keeps only the first of most tags, and drops an unclosed reference.
        parser = rispy.RisParser(mapping=_NAMES, list_tags=set(_TAGS), delimiter_tags_mapping={})
        references = list(map(_reference, parser.parse_lines(_lines(text))))
    if not references:
        raise TamisError(f"{source.name} has no RIS reference, which starts with TY. Export again.")
    usual = {_NAMES[tag] for tag in rispy.LIST_TYPE_TAGS}
    columns = []
    for name in dict.fromkeys(chain(_TEXTS, *references)):
        cells = [reference.get(name) or None for reference in references]
        if name in usual or any(len(cell) > 1 for cell in cells if cell):
            columns.append(pl.Series(name, cells, pl.List(pl.String)))
        else:
            columns.append(pl.Series(name, [cell and cell[0] for cell in cells], pl.String))
    source.texts = tuple(_TEXTS)
    yield pl.DataFrame(columns)


def write_ris(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for frame in frames:
        tags: dict[str, str] = {}
        for name in sorted(frame.columns, key=lambda name: plain(name) in _OTHER_SPELLINGS):
            tag = _TAG_OF.get(name) or (_TAG_OF | _OTHER_SPELLINGS).get(plain(name))
            tags |= {name: tag} if tag and tag not in tags.values() else {}
        file.writelines(_written(row, tags).encode() for row in frame.iter_rows(named=True))


def _lines(text: Iterable[str]) -> Any:
    """With each value on one line, and each reference closed."""
    parts: list[str] = []
    for line in chain(text, ["TY  - "]):
        if found := _LOOSE_TAG.match(line := line.rstrip()):
            yield from [" ".join(parts)] if parts else []
            yield from ["ER  - "] if found[1] == "TY" else []
            parts = [f"{found[1]}  - {line[found.end() :]}"]
        elif parts and line:
            parts.append(line.strip())


def _reference(found: dict[str, Any]) -> dict[str, list[str]]:
    cells = {
        name: list(filter(None, [values] if isinstance(values, str) else values))
        for name, values in found.items()
    }
    for name, other in _TEXTS.items():
        parts = cells.get(name) or cells.pop(other, [])
        cells[name] = [" ".join(parts)] if parts else []
    notes, marked = [], []
    for note in cells.pop("notes", []):
        # Zotero wraps each note in a paragraph.
        bare = re.sub(r"^<p>|</p>$", "", note).strip()
        if bare in _MARKS:
            marked += [] if _MARKS[bare] is None else [RELEVANT if _MARKS[bare] else IRRELEVANT]
        elif own := _OWN_NOTE.fullmatch(bare):
            cells.setdefault(own[1], []).append(own[2])
        else:
            notes.append(note)
    others = {"notes": notes, "label": cells.get("label") or marked[:1]}
    return cells | {name: values for name, values in others.items() if values}


def _written(row: dict[str, Any], tags: dict[str, str]) -> str:
    lines, kind = [], "JOUR"
    for name, cell in row.items():
        if name == ASREVIEW_LABEL and cell in _MARKS.values():
            lines.append(("N1", next(mark for mark in _MARKS if _MARKS[mark] == cell)))
            continue
        for item in cell if isinstance(cell, list) else [cell]:
            if not (text := value_as_text(item)):
                continue
            if tags.get(name) == "TY":
                kind = text
            else:
                lines.append(
                    (tags[name], text) if name in tags else ("N1", f"tamis_{name}: {text}")
                )
    # A line break in a value could start a tag of its own.
    tagged = (f"{tag}  - {' '.join(text.splitlines())}\r\n" for tag, text in [("TY", kind), *lines])
    return "".join(tagged) + "ER  - \r\n\r\n"
