"""RIS, the format of reference managers, with the notes in which ASReview keeps its labels."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, product
from string import ascii_uppercase, digits
from typing import Any, BinaryIO

import polars as pl
import rispy

from tamis.data.added_columns import export_prefix
from tamis.data.cells import value_as_text
from tamis.data.column_names import LABEL_NAME, look_up, normalise_name
from tamis.data.formats.reference_rows import Reference, as_one, reference_table
from tamis.data.formats.sample import Sample
from tamis.data.references import asreview
from tamis.data.references.asreview import ASREVIEW_LABEL, OWN_NOTE_PREFIX
from tamis.data.references.fields import standard_fields
from tamis.data.source import Source
from tamis.errors import TamisError

_MARKS = {"ASReview_relevant": 1, "ASReview_irrelevant": 0, "ASReview_not_seen": None}
TAGS = ["".join(tag) for tag in product(ascii_uppercase, ascii_uppercase + digits)]
# LB is a reference manager's own label, and no class.
_NAMES = {tag: rispy.TAG_KEY_MAPPING.get(tag, tag) for tag in TAGS} | {"LB": "reference_label"}
_TAG_OF = {name: tag for tag, name in _NAMES.items() if tag not in ("ER", "UK")}
_OTHER_SPELLINGS = {"text": "AB", "body": "AB", "author": "AU", "url": "UR", "journal": "JO"}
_TEXTS = {"title": "primary_title", "abstract": "notes_abstract"}
ADDED_COLUMNS = ("type_of_reference", LABEL_NAME, ASREVIEW_LABEL, asreview.EXPORTED_DECISION)
"""Those that a project's rows can gain on a trip through RIS, besides the columns of `export`."""
# A column that RIS has no tag for.
_OWN_NOTE = re.compile(f"{OWN_NOTE_PREFIX}(.+?): (.*)", re.DOTALL)
# ASReview's own columns, such as the time of a decision, have their values in JSON.
_ASREVIEW_NOTE = re.compile(r"(asreview_\S+): (.*)", re.DOTALL)
# EndNote gives these tags once, and puts each further item at the start of a line.
_ONE_A_LINE = ("KW", "UR", "L1")
_LOOSE_TAG = re.compile(r"^[\ufeff\s]*([A-Z][A-Z0-9])\s{1,2}[-\u2010-\u2015](?:\s|$)")


def is_ris(sample: Sample) -> bool:
    tags = [found[1] for line in sample.filled_lines if (found := _LOOSE_TAG.match(line))]
    opened = tags[:1] == ["TY"] or {"TY", "ER"} <= set(tags)
    return opened and len(set(tags)) > 2 and sample.source.suffix not in (".csv", ".tsv")


def read_ris(source: Source) -> Iterator[pl.DataFrame]:
    """A row for each reference. A tag that comes more than once gives a list."""
    with source.text() as text:
        # Left to itself, rispy keeps only the first of most tags, and drops an unclosed reference.
        parser = rispy.RisParser(mapping=_NAMES, list_tags=set(TAGS), delimiter_tags_mapping={})
        references = list(map(_reference, parser.parse_lines(_lines(text))))
    if not references:
        raise TamisError(f"{source.name} has no RIS reference, which starts with TY. Export again.")
    usual = {_NAMES[tag] for tag in rispy.LIST_TYPE_TAGS}
    frame = reference_table(references, source, usual)
    if ASREVIEW_LABEL in frame.columns:
        frame = _with_labels(frame)
    yield frame


def write_ris(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for frame in frames:
        tags = _tags(frame.columns)
        if ASREVIEW_LABEL in frame.columns:
            frame = frame.with_columns(
                asreview.parse_decisions(frame, ASREVIEW_LABEL).rename(ASREVIEW_LABEL)
            )
        file.writelines(_written(row, tags).encode() for row in frame.iter_rows(named=True))


def with_original_names(
    frame: pl.DataFrame, columns: Collection[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Undo the renaming of these `columns` by a trip through RIS. Also returns the changes."""
    changes = {
        _NAMES[tag]: name
        for name, tag in _tags(columns).items()
        if _NAMES[tag] in frame.columns and look_up(frame.columns, name) is None
    }
    for name in changes:
        # Authors and links are read as lists, even if they were one text.
        if frame[name].dtype == pl.List and (frame[name].list.len() <= 1).all():
            frame = frame.with_columns(frame[name].list.first())
    return frame.rename(changes), changes


def _tags(columns: Collection[str]) -> dict[str, str]:
    """A column that RIS itself names, such as `primary_title`, keeps its own tag."""
    tags = {
        names[0]: tag
        for tag, names in standard_fields(columns).items()
        if _TAG_OF.get(names[0]) in (None, tag, names[0])
    }
    others = [name for name in columns if name not in tags]
    for name in sorted(others, key=lambda name: normalise_name(name) in _OTHER_SPELLINGS):
        tag = _TAG_OF.get(name) or (_TAG_OF | _OTHER_SPELLINGS).get(normalise_name(name))
        tags |= {name: tag} if tag and tag not in tags.values() else {}
    return tags


def _with_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """ASReview's marks give the label, and outrank a label that tamis wrote before them."""
    frame = frame.with_columns(
        asreview.parse_decisions(frame, ASREVIEW_LABEL).rename(ASREVIEW_LABEL)
    )
    if LABEL_NAME in frame.columns:
        # For a whole export, this is done alike in every format.
        return (
            asreview.with_changed_labels(frame) if export_prefix(frame.columns) is None else frame
        )
    words = pl.col(ASREVIEW_LABEL).replace_strict(asreview.DECISION_LABELS, return_dtype=pl.String)
    return frame.with_columns(words.alias(LABEL_NAME))


def _lines(text: Iterable[str]) -> Any:
    """As rispy needs them: each reference between TY and ER, and each value on one line."""
    fields: list[tuple[str, str]] = []
    kind = None
    for tag, value in chain(_fields(text), [("ER", "")]):
        if tag == "ER" or (tag == "TY" and kind is not None):
            if fields or kind:
                yield from (f"{t}  - {v}" for t, v in [("TY", kind or ""), *fields, ("ER", "")])
            fields, kind = [], None
        if tag == "TY":
            kind = value
        elif tag != "ER":
            fields.append((tag, value))


def _fields(text: Iterable[str]) -> Iterator[tuple[str, str]]:
    tag, parts = "", list[str]()
    for line in chain(text, ["ER  - "]):
        found = _LOOSE_TAG.match(line := line.rstrip())
        if found or (tag in _ONE_A_LINE and line[:1].strip()):
            yield from [(tag, " ".join(parts).strip())] if tag else []
            tag, parts = (found[1], [line[found.end() :]]) if found else (tag, [line])
        elif line:
            parts.append(line.strip())


def _reference(found: dict[str, Any]) -> Reference:
    cells = {
        name: list(filter(None, [values] if isinstance(values, str) else values))
        for name, values in found.items()
    }
    for name, other in _TEXTS.items():
        cells[name] = as_one(cells.get(name) or cells.pop(other, []))
    notes, marked = list[str](), list[int | None]()
    for note in cells.pop("notes", []):
        # Zotero wraps each note in a paragraph.
        bare = re.sub(r"^<p>|</p>$", "", note).strip()
        if own := _OWN_NOTE.fullmatch(bare):
            cells.setdefault(own[1], []).append(own[2])
        elif theirs := _ASREVIEW_NOTE.fullmatch(bare):
            cells[theirs[1]] = [_decoded(theirs[2])]
        else:
            marked += [decision for mark, decision in _MARKS.items() if mark in bare]
            notes += [] if bare in _MARKS else [note]
    # As in ASReview, the first mark counts, wherever in a note it stands.
    if marked and marked[0] is not None:
        cells[ASREVIEW_LABEL] = [str(marked[0])]
    return cells | ({"notes": notes} if notes else {})


def _decoded(value: str) -> str:
    with suppress(ValueError, RecursionError):
        # Half of a surrogate pair can be spelt in JSON, but is no text.
        return (value_as_text(json.loads(value)) or "").encode(errors="replace").decode()
    return value


def _items(cell: Any, tag: str | None) -> list[Any]:
    """A list has become JSON if another file of the project had plain text in its column."""
    if tag in rispy.LIST_TYPE_TAGS and isinstance(cell, str) and cell.startswith(('["', "[]")):
        with suppress(ValueError, RecursionError):
            return [_decoded(json.dumps(item)) for item in json.loads(cell)]
    return cell if isinstance(cell, list) else [cell]


def _written(row: dict[str, Any], tags: dict[str, str]) -> str:
    """ASReview's mark is the first note, where it counts. Columns without a tag come last."""
    lines, own_notes, kind = list[tuple[str, str]](), [], "JOUR"
    for name, cell in row.items():
        if name == ASREVIEW_LABEL:
            lines.insert(0, ("N1", next(mark for mark in _MARKS if _MARKS[mark] == cell)))
            continue
        for item in _items(cell, tags.get(name)):
            if not (text := value_as_text(item)):
                continue
            if tags.get(name) == "TY":
                kind = text
            elif name in tags:
                lines.append((tags[name], text))
            else:
                own_notes.append(("N1", f"{OWN_NOTE_PREFIX}{name}: {text}"))
    lines += own_notes
    # A line break in a value could start a tag of its own.
    tagged = (f"{tag}  - {' '.join(text.splitlines())}\r\n" for tag, text in [("TY", kind), *lines])
    return "".join(tagged) + "ER  - \r\n\r\n"
