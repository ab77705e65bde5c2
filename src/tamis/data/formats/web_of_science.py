"""Read Web of Science's plain-text export, whose records run from the tag PT to the tag ER."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl
import rispy
from rispy.config import WOK_TAG_KEY_MAPPING

from tamis.data.formats.reference_rows import (
    Reference,
    build_reference_table,
    extract_year,
    join_parts,
    split_items,
)
from tamis.data.formats.ris import TAGS
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

_FILE_START = re.compile(
    r"\s*(?:FN [^\n]*\s+VR [^\n]*\s+(?:PT |EF\b)|PT [A-Z] *\n+[A-Z][A-Z0-9] \S)"
)
_TAG_LINE = re.compile(r"[A-Z][A-Z0-9](?:\s|$)")
_COLUMN_BY_TAG = {tag: WOK_TAG_KEY_MAPPING.get(tag, f"wos_{tag}") for tag in TAGS} | {
    "TI": "title",
    "SO": "journal_name",
    "IS": "number",
    "BP": "start_page",
    "EP": "end_page",
    "DT": "type_of_work",
    "PM": "pmid",
}
# In these fields each line is an item. In the others, further lines continue one wrapped value.
_LIST_COLUMNS = {
    _COLUMN_BY_TAG[tag] for tag in ("AU", "AF", "BA", "BF", "BE", "CA", "GP", "C1", "CR")
}


def is_web_of_science(sample: Sample) -> bool:
    """Return whether a file starts with the export's preamble or with a record."""
    return bool(_FILE_START.match(sample.text))


def read_web_of_science(source: Source) -> Iterator[pl.DataFrame]:
    """Read a row for each record, as a single batch."""
    parser = rispy.WokParser(mapping=_COLUMN_BY_TAG, list_tags=set(TAGS))
    with source.open_text() as text:
        references = list(map(_build_reference, parser.parse_lines(_normalise_lines(text))))
    if not references:
        raise TamisError(
            f"{source.name} has no Web of Science record, which starts with PT. Export it again."
        )
    yield build_reference_table(references, source)


def _normalise_lines(text: Iterable[str]) -> Any:
    """Yield lines as rispy needs them: none blank, continuations indented, each record closed."""
    can_continue = False
    for line in chain(text, ["ER"]):
        line = line.lstrip("\ufeff").rstrip()
        if _TAG_LINE.match(line):
            if line.startswith("PT"):
                yield "ER"
            yield line
            can_continue = line[:2] not in ("PT", "ER", "FN", "VR", "EF")
        elif line and can_continue:
            yield f"   {line.strip()}"


def _build_reference(entry: dict[str, Any]) -> Reference:
    """Convert an entry of rispy's to the columns of RIS."""
    fields: Reference = {}
    for name, values in entry.items():
        lines = list(filter(None, [values] if isinstance(values, str) else values))
        fields[name] = lines if name in _LIST_COLUMNS else join_parts(lines)
    keywords = fields.pop("author_keywords", []) + fields.pop("keywords_plus", [])
    short_names = fields.pop("authors", [])
    # An article in early access has no year of publication yet.
    dates = fields.pop("publication_year", []) + fields.get("early_access_date", [])
    return {
        "authors": fields.pop("author_full_name", []) or short_names,
        "year": extract_year(dates),
        "keywords": split_items(keywords, ";"),
    } | fields
