"""BibTeX and BibLaTeX, with LaTeX's accents and symbols as Unicode."""

import logging
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import polars as pl

from tamis.data.formats.reference_rows import (
    Reference,
    as_one,
    items_in,
    pages_in,
    reference_table,
    year_in,
)
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

_ENTRY = re.compile(
    r"^[ \t]*@[A-Za-z]+(?: ?\{|\()(?:[^\n,{}]{0,200},)?\s*[\w-]+\s*=\s*[{\"\w]", re.M
)
# EndNote writes entries with no key, and Scopus puts its name and the date above the first.
_WITHOUT_KEY = re.compile(r"^([ \t]*@(?!(?i:string))[A-Za-z]+ ?\{)(?=\s*[\w-]+\s*=)", re.M)
_MOST_LINES_ABOVE = 3
_NAMES = {
    "journal": "journal_name",
    "journaltitle": "journal_name",
    "booktitle": "secondary_title",
    "address": "place_published",
    "url": "urls",
    "note": "notes",
    "type": "type_of_work",
    "pubmed_id": "pmid",
    "pubmed-id": "pmid",
    # These would be taken for the text and the class of a row.
    "label": "reference_label",
    "text": "bibtex_text",
}
_TYPES = {
    "article": "JOUR",
    "book": "BOOK",
    "inbook": "CHAP",
    "incollection": "CHAP",
    "conference": "CPAPER",
    "inproceedings": "CPAPER",
    "mastersthesis": "THES",
    "phdthesis": "THES",
    "thesis": "THES",
    "report": "RPRT",
    "techreport": "RPRT",
    "online": "ELEC",
    "unpublished": "UNPB",
}
# Zotero, Mendeley and publishers write these, and pylatexenc does not know them.
_MORE_SYMBOLS = {
    "textless": "<",
    "textgreater": ">",
    "textbar": "|",
    "textunderscore": "_",
    "par": " ",
    "lt": "<",
    "gt": ">",
}
_VERBATIM = ("doi", "url", "file", "eprint")
_LATEX = re.compile(
    r"""(?P<accent>\\["'`^~=.](?:\{\\?[a-zA-Z]\}|\\[ij]\b\ ?|[a-zA-Z])
        |\\[bcdHkruv](?:\{\\?[a-zA-Z]\}|\ [a-zA-Z]))
    |\\(?P<macro>[a-zA-Z]+)\ ?
    |\\(?P<escaped>.)
    |[{}]""",
    re.VERBOSE,
)
# Two prices are no formula, so this asks for a sign of LaTeX, or for no space at all.
_FORMULA = re.compile(r"(?<!\\)\$((?=[^$]{0,200}[\\^_])[^$]{1,200}|[^$\s]{1,20})(?<![\\ ])\$(?!\d)")


def is_bibtex(sample: Sample) -> bool:
    found = _ENTRY.search(sample.start) if "@" in sample.start else None
    if found is None or sample.source.suffix in (".csv", ".tsv"):
        return False
    above = sample.start[: found.start()].split("\n")
    return sum(line.strip()[:1] not in "%@" for line in above) <= _MOST_LINES_ABOVE


def read_bibtex(source: Source) -> Iterator[pl.DataFrame]:
    from bibtexparser.entrypoint import parse_string
    from bibtexparser.model import Entry

    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)
    with source.text() as text:
        content = _WITHOUT_KEY.sub(r"\1,", source.whole(text))
    library = parse_string(content, parse_stack=[])
    strings = {one.key.lower(): one.value for one in library.strings}
    for failed in library.failed_blocks:
        if failed.ignore_error_block is None:
            raise TamisError(
                f"The entry at line {(failed.start_line or 0) + 1:,} of {source.name} is not valid "
                "BibTeX. Check its braces, quotes and commas."
            )
    # A key or a field that comes twice fails too. Exports have both, and lose nothing by it.
    blocks = [getattr(block, "ignore_error_block", block) for block in library.blocks]
    references = [_reference(block, strings) for block in blocks if isinstance(block, Entry)]
    if not references:
        raise TamisError(f"{source.name} has no BibTeX entry, such as @article. Export it again.")
    yield reference_table(references, source)


def _reference(entry: Any, strings: dict[str, str]) -> Reference:
    raw: Reference = {}
    for field in entry.fields:
        value = " ".join(strings.get(field.value.lower(), field.value).split())
        value = value[1:-1] if value[:1] + value[-1:] in ("{}", '""') else value
        raw.setdefault(field.key.lower(), []).append(value)
    raw["author"] = [name for names in raw.get("author", []) for name in _authors(names)]
    fields = {
        name: list(filter(None, map(_verbatim if name in _VERBATIM else _plain_text, values)))
        for name, values in raw.items()
    }
    keywords = fields.pop("author_keywords", []) + fields.pop("keywords", [])
    reference = {
        "type_of_reference": [_TYPES.get(entry.entry_type.lower(), "GEN")],
        "citation_key": [entry.key] if entry.key else [],
        "title": as_one(fields.pop("title", [])),
        "abstract": as_one(fields.pop("abstract", [])),
        "authors": fields.pop("author"),
        "year": year_in(fields.pop("year", []) + fields.get("date", [])),
        "keywords": items_in(keywords, ";" if ";" in "".join(keywords) else ","),
        **pages_in(fields.pop("pages", [])),
    }
    return {_NAMES.get(name, name): values for name, values in fields.items() if name} | reference


def _authors(names: str) -> list[str]:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    # Some exporters wrap each value in a second pair of braces, which would make it one name.
    wrapped = re.fullmatch(r"\{([^{}]*,[^{}]* and [^{}]*)\}", names)
    people = split_multiple_persons_names(wrapped[1] if wrapped else names)
    return [name for name in people if name != "others"]


def _verbatim(value: str) -> str:
    return re.sub(r"\\(?=[_%&#])|[{}]", "", value)


def _plain_text(value: str) -> str:
    """Only commands are converted. A LaTeX parser would take a bare % for a comment."""
    if "$" in value:
        value = _FORMULA.sub(r"{\1}", value)
    return _LATEX.sub(_replacement, value).strip()


def _replacement(found: re.Match[str]) -> str:
    if found["accent"]:
        return _accented(found["accent"])
    if found["macro"]:
        return _symbol(found["macro"])
    escaped = found["escaped"] or ""
    return " " if escaped in ("\\", ",", ";") else "" if escaped in "-/()" else escaped


@lru_cache(1_000)
def _accented(command: str) -> str:
    return str(_converter().latex_to_text(command))


@lru_cache(1_000)
def _symbol(macro: str) -> str:
    """Commands that only set a style, such as emph, stand for nothing. Their arguments stay."""
    if macro in _MORE_SYMBOLS:
        return _MORE_SYMBOLS[macro]
    spec = _converter().latex_context.get_macro_spec(macro)
    symbol = spec and spec.simplify_repl
    return symbol if isinstance(symbol, str) and (symbol == "%" or "%" not in symbol) else ""


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()
