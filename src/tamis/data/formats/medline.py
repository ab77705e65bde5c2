"""Read PubMed's MEDLINE format. It is saved as .nbib or .txt, and often renamed to .ris."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from tamis.data.formats.reference_rows import (
    Reference,
    build_reference_table,
    extract_year,
    join_parts,
    split_page_range,
)
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

# A tag is padded to four characters. Concatenated files have byte order marks in the middle.
_TAG_LINE = re.compile(r"\ufeff?(?=.{4}\W)([A-Z][A-Z0-9]{1,3})\s{0,2}[-\u2010-\u2015](?:\s|$)")
# The records of PubMed, PubMed Central and ERIC start with these.
_FIRST_TAGS = ("PMID", "PMC", "OWN")
_COLUMN_BY_TAG = {
    "PMID": "pmid",
    "JT": "journal_name",
    "TA": "alternate_title1",
    "VI": "volume",
    "IP": "number",
    "IS": "issn",
    "DP": "date",
    "AD": "author_address",
    "LA": "language",
    "PL": "place_published",
    "PB": "publisher",
    "PT": "type_of_work",
    "PMC": "pmcid",
}


def is_medline(sample: Sample) -> bool:
    """Return whether a file starts with a MEDLINE record."""
    lines = sample.lines
    # A table may hold whole records in its cells, so the very first line must be a field.
    if not (lines and _TAG_LINE.match(lines[0])):
        return False
    tags = [match[1] for line in lines if (match := _TAG_LINE.match(line))]
    return len(set(tags)) > 1 and tags[0] in _FIRST_TAGS and "TY" not in tags


def read_medline(source: Source) -> Iterator[pl.DataFrame]:
    """Read a row for each record, as a single batch."""
    with source.open_text() as text:
        references = list(map(_build_reference, _parse_records(text)))
    if not references:
        raise TamisError(
            f"{source.name} has no MEDLINE record, which starts with PMID. Export it again."
        )
    yield build_reference_table(references, source)


def _parse_records(lines: Iterable[str]) -> Iterator[Reference]:
    """Yield each record's values by tag. A record ends where its first tag or PMID recurs."""
    record: dict[str, list[list[str]]] = {}
    value_lines: list[str] = []
    for line in lines:
        if match := _TAG_LINE.match(line):
            tag = match[1]
            if tag in record and tag in ("PMID", next(iter(record))):
                yield _join_wrapped_lines(record)
                record = {}
            value_lines = [line[match.end() :]]
            record.setdefault(tag, []).append(value_lines)
        else:
            value_lines.append(line)
    if record:
        yield _join_wrapped_lines(record)


def _join_wrapped_lines(record: dict[str, list[list[str]]]) -> Reference:
    """Join the lines of each value, and drop the values that are empty."""
    reference = {}
    for tag, values in record.items():
        texts = (" ".join(" ".join(lines).split()) for lines in values)
        reference[tag] = list(filter(None, texts))
    return reference


def _build_reference(tags: Reference) -> Reference:
    """Rename the tags to the columns of RIS. One with no counterpart becomes `medline_TAG`."""
    identifiers = [*tags.get("LID", []), *tags.get("AID", [])]
    dois = [item.removesuffix("[doi]").strip() for item in identifiers if item.endswith("[doi]")]
    short_names = tags.pop("AU", [])
    reference = {
        # A whole book has only BTI, and some articles only a title in their own language.
        "title": join_parts(tags.pop("TI", []) or tags.pop("BTI", []) or tags.pop("TT", [])),
        "abstract": join_parts(tags.pop("AB", []) or tags.pop("OAB", [])),
        "authors": (tags.pop("FAU", []) or short_names) + tags.pop("CN", []),
        "year": extract_year(tags.get("DP", [])),
        "doi": dois[:1],
        "keywords": tags.pop("MH", []) + tags.pop("OT", []),
        **split_page_range(tags.pop("PG", [])),
    }
    others = {_COLUMN_BY_TAG.get(tag, f"medline_{tag}"): values for tag, values in tags.items()}
    return reference | others
