"""PubMed's MEDLINE format. It is saved as .nbib or .txt, and often renamed to .ris."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from tamis.data.formats.reference_rows import Reference, as_one, pages_in, reference_table, year_in
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

# A tag is padded to four characters. Files that were joined have a byte order mark in the middle.
_FIELD = re.compile(r"\ufeff?(?=.{4}\W)([A-Z][A-Z0-9]{1,3})\s{0,2}[-\u2010-\u2015](?:\s|$)")
# The records of PubMed, PubMed Central and ERIC start with these.
_FIRST_TAGS = ("PMID", "PMC", "OWN")
_NAMES = {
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
    lines = sample.filled_lines
    # A table may hold whole records in its cells, so the first must open the file.
    if not (lines and _FIELD.match(lines[0])):
        return False
    tags = [found[1] for line in lines if (found := _FIELD.match(line))]
    return len(set(tags)) > 1 and tags[0] in _FIRST_TAGS and "TY" not in tags


def read_medline(source: Source) -> Iterator[pl.DataFrame]:
    with source.text() as text:
        references = list(map(_reference, _records(text)))
    if not references:
        raise TamisError(
            f"{source.name} has no MEDLINE record, which starts with PMID. Export it again."
        )
    yield reference_table(references, source)


def _records(lines: Iterable[str]) -> Iterator[Reference]:
    """The values of each tag. A record ends where the tag that opens records comes again."""
    record: dict[str, list[list[str]]] = {}
    parts: list[str] = []
    for line in lines:
        if found := _FIELD.match(line):
            if found[1] in record and found[1] in ("PMID", next(iter(record))):
                yield _unwrapped(record)
                record = {}
            parts = [line[found.end() :]]
            record.setdefault(found[1], []).append(parts)
        else:
            parts.append(line)
    if record:
        yield _unwrapped(record)


def _unwrapped(record: dict[str, list[list[str]]]) -> Reference:
    return {
        tag: [value for parts in values if (value := " ".join(" ".join(parts).split()))]
        for tag, values in record.items()
    }


def _reference(tags: Reference) -> Reference:
    """A tag with no counterpart in RIS gives a column such as `medline_GR`."""
    identifiers = [*tags.get("LID", []), *tags.get("AID", [])]
    dois = [one.removesuffix("[doi]").strip() for one in identifiers if one.endswith("[doi]")]
    short_names = tags.pop("AU", [])
    reference = {
        # A whole book has only BTI, and some articles only a title in their own language.
        "title": as_one(tags.pop("TI", []) or tags.pop("BTI", []) or tags.pop("TT", [])),
        "abstract": as_one(tags.pop("AB", []) or tags.pop("OAB", [])),
        "authors": (tags.pop("FAU", []) or short_names) + tags.pop("CN", []),
        "year": year_in(tags.get("DP", [])),
        "doi": dois[:1],
        "keywords": tags.pop("MH", []) + tags.pop("OT", []),
        **pages_in(tags.pop("PG", [])),
    }
    return reference | {_NAMES.get(tag, f"medline_{tag}"): cells for tag, cells in tags.items()}
