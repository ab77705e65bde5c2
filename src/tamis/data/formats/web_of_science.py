"""The plain text of Web of Science: fields with tags of two characters, from PT to ER."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl
import rispy
from rispy.config import WOK_TAG_KEY_MAPPING

from tamis.data.formats.reference_rows import Reference, as_one, items_in, reference_table, year_in
from tamis.data.formats.ris import TAGS
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

_START = re.compile(r"\s*(?:FN [^\n]*\s+VR [^\n]*\s+(?:PT |EF\b)|PT [A-Z] *\n+[A-Z][A-Z0-9] \S)")
_FIELD = re.compile(r"[A-Z][A-Z0-9](?:\s|$)")
_NAMES = {tag: WOK_TAG_KEY_MAPPING.get(tag, f"wos_{tag}") for tag in TAGS} | {
    "TI": "title",
    "SO": "journal_name",
    "IS": "number",
    "BP": "start_page",
    "EP": "end_page",
    "DT": "type_of_work",
    "PM": "pmid",
}
# In these, each line is an item. In the others, long values are wrapped.
_LISTS = {_NAMES[tag] for tag in ("AU", "AF", "BA", "BF", "BE", "CA", "GP", "C1", "CR")}


def is_web_of_science(sample: Sample) -> bool:
    return bool(_START.match(sample.start))


def read_web_of_science(source: Source) -> Iterator[pl.DataFrame]:
    parser = rispy.WokParser(mapping=_NAMES, list_tags=set(TAGS))
    with source.text() as text:
        references = list(map(_reference, parser.parse_lines(_lines(text))))
    if not references:
        raise TamisError(
            f"{source.name} has no Web of Science record, which starts with PT. Export it again."
        )
    yield reference_table(references, source)


def _lines(text: Iterable[str]) -> Any:
    """As rispy needs them: no blank line, continuations indented, and each record closed."""
    continuable = False
    for line in chain(text, ["ER"]):
        line = line.lstrip("\ufeff").rstrip()
        if _FIELD.match(line):
            yield from ["ER"] if line.startswith("PT") else []
            yield line
            continuable = line[:2] not in ("PT", "ER", "FN", "VR", "EF")
        elif line and continuable:
            yield f"   {line.strip()}"


def _reference(found: dict[str, Any]) -> Reference:
    cells: Reference = {}
    for name, values in found.items():
        lines = list(filter(None, [values] if isinstance(values, str) else values))
        cells[name] = lines if name in _LISTS else as_one(lines)
    keywords = cells.pop("author_keywords", []) + cells.pop("keywords_plus", [])
    short_names = cells.pop("authors", [])
    # An article in early access has no year of publication yet.
    dates = cells.pop("publication_year", []) + cells.get("early_access_date", [])
    return {
        "authors": cells.pop("author_full_name", []) or short_names,
        "year": year_in(dates),
        "keywords": items_in(keywords, ";"),
    } | cells
