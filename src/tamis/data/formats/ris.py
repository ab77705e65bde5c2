"""Read and write RIS, the format of reference managers.

ASReview stores its screening decisions in notes (the tag N1). tamis uses notes too, for the columns
that RIS has no tag for.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, product
from string import ascii_uppercase, digits
from typing import Any, BinaryIO

import polars as pl
import rispy

from tamis.data.added_columns import export_column, export_prefix
from tamis.data.cells import is_blank, replace_surrogates, value_as_text
from tamis.data.column_names import LABEL_NAME, look_up, normalise_name
from tamis.data.formats.reference_rows import Reference, build_reference_table, join_parts
from tamis.data.formats.sample import Sample
from tamis.data.references import asreview
from tamis.data.references.asreview import ASREVIEW_LABEL, TAMIS_NOTE_PREFIX
from tamis.data.references.fields import standard_fields
from tamis.data.source import Source
from tamis.errors import TamisError

TAGS = ["".join(tag) for tag in product(ascii_uppercase, ascii_uppercase + digits)]
"""Every possible tag of two characters."""
ADDED_COLUMNS = ("type_of_reference", LABEL_NAME, ASREVIEW_LABEL, asreview.EXPORTED_DECISION)
"""The columns that a project's rows can gain on a round trip through RIS, besides `export`'s."""

_COLUMN_BY_TAG = {tag: rispy.TAG_KEY_MAPPING.get(tag, tag) for tag in TAGS}
# LB is a reference manager's own label, and must not be mistaken for the class.
_COLUMN_BY_TAG["LB"] = "reference_label"
_TAG_BY_COLUMN = {name: tag for tag, name in _COLUMN_BY_TAG.items() if tag not in ("ER", "UK")}
_TAG_BY_SYNONYM = {"text": "AB", "body": "AB", "author": "AU", "url": "UR", "journal": "JO"}
# Some exporters use T1 and N2 in place of TI and AB.
_TEXT_FALLBACKS = {"title": "primary_title", "abstract": "notes_abstract"}
# EndNote writes these tags once, and puts each further item at the start of a line.
_ITEM_PER_LINE_TAGS = ("KW", "UR", "L1")
# This tolerates indentation, a byte order mark, a single space and typographic dashes.
_TAG_LINE = re.compile(r"^[\ufeff\s]*([A-Z][A-Z0-9])\s{1,2}[-\u2010-\u2015](?:\s|$)")

_DECISION_BY_NOTE = {"ASReview_relevant": 1, "ASReview_irrelevant": 0, "ASReview_not_seen": None}
_NOTE_BY_DECISION = {decision: note for note, decision in _DECISION_BY_NOTE.items()}
_TAMIS_NOTE = re.compile(f"{TAMIS_NOTE_PREFIX}(.+?): (.*)", re.DOTALL)
# ASReview's own columns, such as the time of a decision, have their values in JSON.
_ASREVIEW_NOTE = re.compile(r"(asreview_\S+): (.*)", re.DOTALL)


def is_ris(sample: Sample) -> bool:
    """Return whether a file's first lines are those of an RIS reference."""
    tags = [match[1] for line in sample.lines if (match := _TAG_LINE.match(line))]
    has_reference = tags[:1] == ["TY"] or {"TY", "ER"} <= set(tags)
    return has_reference and len(set(tags)) > 2 and sample.source.suffix not in (".csv", ".tsv")


def read_ris(source: Source) -> Iterator[pl.DataFrame]:
    """Read a row for each reference, as a single batch. A repeated tag gives a list."""
    # By default, rispy keeps only the first value of most tags.
    parser = rispy.RisParser(mapping=_COLUMN_BY_TAG, list_tags=set(TAGS), delimiter_tags_mapping={})
    with source.open_text() as text:
        references = list(map(_build_reference, parser.parse_lines(_normalise_lines(text))))
    if not references:
        raise TamisError(f"{source.name} has no RIS reference, which starts with TY. Export again.")
    list_columns = {_COLUMN_BY_TAG[tag] for tag in rispy.LIST_TYPE_TAGS}
    frame = build_reference_table(references, source, list_columns)
    if ASREVIEW_LABEL in frame.columns:
        frame = _apply_decisions(frame)
    yield frame


def write_ris(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write each row as a reference. Columns that have no tag become notes."""
    for frame in frames:
        tags = _assign_tags(frame.columns)
        if ASREVIEW_LABEL in frame.columns:
            frame = _parse_decision_column(frame)
        # A reference that was skipped or is in conflict has no decision, but is not unseen.
        were_seen = ~is_blank(export_column(frame, "labelled_by"))
        rows = zip(frame.iter_rows(named=True), were_seen, strict=True)
        file.writelines(_format_reference(row, tags, was_seen).encode() for row, was_seen in rows)


def with_original_names(
    frame: pl.DataFrame, columns: Collection[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Undo the renaming of `columns` by a round trip through RIS. Also returns the renames."""
    renames = {
        _COLUMN_BY_TAG[tag]: name
        for name, tag in _assign_tags(columns).items()
        if _COLUMN_BY_TAG[tag] in frame.columns and look_up(frame.columns, name) is None
    }
    for name in renames:
        # Authors and links are read as lists, even if they were written from one text.
        if frame[name].dtype == pl.List and (frame[name].list.len() <= 1).all():
            frame = frame.with_columns(frame[name].list.first())
    return frame.rename(renames), renames


def _assign_tags(columns: Collection[str]) -> dict[str, str]:
    """Map each column that has an RIS tag to that tag. No tag is used twice."""
    tags = {}
    for tag, (name, *_) in standard_fields(columns).items():
        # A column that is named after another tag, such as `primary_title`, keeps that one.
        if _TAG_BY_COLUMN.get(name) in (None, tag, name):
            tags[name] = tag
    others = [name for name in columns if name not in tags]
    # Synonyms come last, so that `abstract` gets AB in preference to `text`.
    others.sort(key=lambda name: normalise_name(name) in _TAG_BY_SYNONYM)
    known_tags = _TAG_BY_COLUMN | _TAG_BY_SYNONYM
    for name in others:
        other_tag = _TAG_BY_COLUMN.get(name) or known_tags.get(normalise_name(name))
        if other_tag and other_tag not in tags.values():
            tags[name] = other_tag
    return tags


def _parse_decision_column(frame: pl.DataFrame) -> pl.DataFrame:
    decisions = asreview.parse_decisions(frame, ASREVIEW_LABEL)
    return frame.with_columns(decisions.rename(ASREVIEW_LABEL))


def _apply_decisions(frame: pl.DataFrame) -> pl.DataFrame:
    """Derive the labels from ASReview's decisions, which override labels that tamis wrote."""
    frame = _parse_decision_column(frame)
    if LABEL_NAME not in frame.columns:
        decisions = pl.col(ASREVIEW_LABEL)
        labels = decisions.replace_strict(asreview.DECISION_LABELS, return_dtype=pl.String)
        return frame.with_columns(labels.alias(LABEL_NAME))
    if export_prefix(frame.columns) is not None:
        # `open_table` updates the labels of a project's export, whatever its format.
        return frame
    return asreview.update_changed_labels(frame)


def _normalise_lines(text: Iterable[str]) -> Any:
    """Yield lines as rispy needs them: each value on one line, each reference from TY to ER.

    rispy would drop a reference that is not closed.
    """
    fields: list[tuple[str, str]] = []
    reference_type = None
    for tag, value in chain(_parse_fields(text), [("ER", "")]):
        ends_reference = tag == "ER" or (tag == "TY" and reference_type is not None)
        if ends_reference:
            if fields or reference_type:
                for field in [("TY", reference_type or ""), *fields, ("ER", "")]:
                    yield "  - ".join(field)
            fields = []
            reference_type = None
        if tag == "TY":
            reference_type = value
        elif tag != "ER":
            fields.append((tag, value))


def _parse_fields(text: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each tag and its value, with continuation lines joined."""
    tag = ""
    parts: list[str] = []
    for raw_line in chain(text, ["ER  - "]):
        line = raw_line.rstrip()
        match = _TAG_LINE.match(line)
        is_next_item = tag in _ITEM_PER_LINE_TAGS and line[:1].strip()
        if tag and (match or is_next_item):
            yield tag, " ".join(parts).strip()
        if match:
            tag = match[1]
            parts = [line[match.end() :]]
        elif is_next_item:
            parts = [line]
        elif line:
            parts.append(line.strip())


def _build_reference(entry: dict[str, Any]) -> Reference:
    """Convert an entry of rispy's, and move what tamis and ASReview put in notes to columns."""
    reference = {
        name: list(filter(None, [values] if isinstance(values, str) else values))
        for name, values in entry.items()
    }
    for name, fallback in _TEXT_FALLBACKS.items():
        reference[name] = join_parts(reference.get(name) or reference.pop(fallback, []))
    other_notes: list[str] = []
    decisions: list[int | None] = []
    for note in reference.pop("notes", []):
        # Zotero wraps each note in a paragraph.
        text = re.sub(r"^<p>|</p>$", "", note).strip()
        if match := _TAMIS_NOTE.fullmatch(text):
            reference.setdefault(match[1], []).append(match[2])
        elif match := _ASREVIEW_NOTE.fullmatch(text):
            reference[match[1]] = [_json_as_text(match[2])]
        else:
            decisions += [value for marker, value in _DECISION_BY_NOTE.items() if marker in text]
            if text not in _DECISION_BY_NOTE:
                other_notes.append(note)
    # As in ASReview, the first decision counts, wherever in a note it is.
    if decisions and decisions[0] is not None:
        reference[ASREVIEW_LABEL] = [str(decisions[0])]
    if other_notes:
        reference["notes"] = other_notes
    return reference


def _json_as_text(value: str) -> str:
    """Return the text of a JSON value, or `value` itself if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return replace_surrogates(value_as_text(json.loads(value)) or "")
    return value


def _list_cell_values(cell: Any, tag: str | None) -> list[Any]:
    """Return the values of a cell, each of which is written on a line of its own."""
    # A project stores a list as JSON if another of its files had plain text in that column.
    if tag in rispy.LIST_TYPE_TAGS and isinstance(cell, str) and cell.startswith(('["', "[]")):
        with suppress(ValueError, RecursionError):
            return [_json_as_text(json.dumps(item)) for item in json.loads(cell)]
    return cell if isinstance(cell, list) else [cell]


def _format_reference(row: dict[str, Any], tags: dict[str, str], was_seen: bool) -> str:
    reference_type = "JOUR"
    fields: list[tuple[str, str]] = []
    untagged: list[tuple[str, str]] = []
    for name, cell in row.items():
        if name == ASREVIEW_LABEL:
            # ASReview uses the first decision that it finds, so this must be the first note.
            if cell is not None or not was_seen:
                fields.insert(0, ("N1", _NOTE_BY_DECISION[cell]))
            continue
        tag = tags.get(name)
        for text in filter(None, map(value_as_text, _list_cell_values(cell, tag))):
            if tag == "TY":
                reference_type = text
            elif tag is not None:
                fields.append((tag, text))
            else:
                untagged.append(("N1", f"{TAMIS_NOTE_PREFIX}{name}: {text}"))
    # Line breaks are removed, because what follows one could be read as a tag.
    lines = (
        f"{tag}  - {' '.join(text.splitlines())}\r\n"
        for tag, text in [("TY", reference_type), *fields, *untagged]
    )
    return "".join(lines) + "ER  - \r\n\r\n"
