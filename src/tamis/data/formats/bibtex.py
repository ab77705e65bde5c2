"""Read BibTeX and BibLaTeX, converting LaTeX's accents and symbols to Unicode."""

import logging
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import polars as pl

from tamis.data.formats.reference_rows import (
    Reference,
    build_reference_table,
    extract_year,
    join_parts,
    split_items,
    split_page_range,
)
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

_ENTRY = re.compile(
    r"^[ \t]*@[A-Za-z]+(?: ?\{|\()(?:[^\n,{}]{0,200},)?\s*[\w-]+\s*=\s*[{\"\w]", re.M
)
# EndNote writes entries without a citation key.
_ENTRY_WITHOUT_KEY = re.compile(r"^([ \t]*@(?!(?i:string))[A-Za-z]+ ?\{)(?=\s*[\w-]+\s*=)", re.M)
# Scopus puts its name and the date above the first entry.
_MAX_LINES_ABOVE = 3
_COLUMN_BY_FIELD = {
    "journal": "journal_name",
    "journaltitle": "journal_name",
    "booktitle": "secondary_title",
    "address": "place_published",
    "url": "urls",
    "note": "notes",
    "type": "type_of_work",
    "pubmed_id": "pmid",
    "pubmed-id": "pmid",
    # These would be mistaken for the class and the text of a row.
    "label": "reference_label",
    "text": "bibtex_text",
}
_RIS_TYPES = {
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
_VERBATIM_FIELDS = ("doi", "url", "file", "eprint")
_LATEX_TOKEN = re.compile(
    r"""(?P<accent>\\["'`^~=.](?:\{\\?[a-zA-Z]\}|\\[ij]\b\ ?|[a-zA-Z])
        |\\[bcdHkruv](?:\{\\?[a-zA-Z]\}|\ [a-zA-Z]))
    |\\(?P<macro>[a-zA-Z]+)\ ?
    |\\(?P<escaped>.)
    |[{}]""",
    re.VERBOSE,
)
# Text between two dollar signs is maths only if it has LaTeX syntax or no spaces: not two prices.
_INLINE_MATHS = re.compile(
    r"(?<!\\)\$((?=[^$]{0,200}[\\^_])[^$]{1,200}|[^$\s]{1,20})(?<![\\ ])\$(?!\d)"
)


def is_bibtex(sample: Sample) -> bool:
    """Return whether a file starts with a BibTeX entry, after comments and a few other lines."""
    entry = _ENTRY.search(sample.text) if "@" in sample.text else None
    if entry is None or sample.source.suffix in (".csv", ".tsv"):
        return False
    above = sample.text[: entry.start()].split("\n")
    return sum(line.strip()[:1] not in "%@" for line in above) <= _MAX_LINES_ABOVE


def read_bibtex(source: Source) -> Iterator[pl.DataFrame]:
    """Read a row for each entry, as a single batch."""
    from bibtexparser.entrypoint import parse_string
    from bibtexparser.model import Entry

    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)
    with source.open_text() as text:
        content = _ENTRY_WITHOUT_KEY.sub(r"\1,", source.read_document(text))
    library = parse_string(content, parse_stack=[])
    string_macros = {macro.key.lower(): macro.value for macro in library.strings}
    for failed in library.failed_blocks:
        if failed.ignore_error_block is None:
            raise TamisError(
                f"The entry at line {(failed.start_line or 0) + 1:,} of {source.name} is not valid "
                "BibTeX. Check its braces, quotes and commas."
            )
    # bibtexparser also fails an entry with a repeated key or field. Real exports have both, and
    # such entries can be recovered whole.
    blocks = [getattr(block, "ignore_error_block", block) for block in library.blocks]
    references = [
        _build_reference(block, string_macros) for block in blocks if isinstance(block, Entry)
    ]
    if not references:
        raise TamisError(f"{source.name} has no BibTeX entry, such as @article. Export it again.")
    yield build_reference_table(references, source)


def _build_reference(entry: Any, string_macros: dict[str, str]) -> Reference:
    """Convert an entry. `string_macros` has the values that `@string` defines."""
    raw: Reference = {}
    for field in entry.fields:
        value = " ".join(string_macros.get(field.value.lower(), field.value).split())
        if value[:1] + value[-1:] in ("{}", '""'):
            value = value[1:-1]
        raw.setdefault(field.key.lower(), []).append(value)
    raw["author"] = [name for names in raw.get("author", []) for name in _split_authors(names)]
    fields: Reference = {}
    for name, values in raw.items():
        convert = _unescape_verbatim if name in _VERBATIM_FIELDS else _latex_to_text
        fields[name] = list(filter(None, map(convert, values)))
    keywords = fields.pop("author_keywords", []) + fields.pop("keywords", [])
    keyword_separator = ";" if ";" in "".join(keywords) else ","
    reference = {
        "type_of_reference": [_RIS_TYPES.get(entry.entry_type.lower(), "GEN")],
        "citation_key": [entry.key] if entry.key else [],
        "title": join_parts(fields.pop("title", [])),
        "abstract": join_parts(fields.pop("abstract", [])),
        "authors": fields.pop("author"),
        "year": extract_year(fields.pop("year", []) + fields.get("date", [])),
        "keywords": split_items(keywords, keyword_separator),
        **split_page_range(fields.pop("pages", [])),
    }
    others = {_COLUMN_BY_FIELD.get(name, name): values for name, values in fields.items() if name}
    return others | reference


def _split_authors(names: str) -> list[str]:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    # Some exporters wrap each value in a second pair of braces, which would make it one name.
    wrapped = re.fullmatch(r"\{([^{}]*,[^{}]* and [^{}]*)\}", names)
    people = split_multiple_persons_names(wrapped[1] if wrapped else names)
    return [name for name in people if name != "others"]


def _unescape_verbatim(value: str) -> str:
    return re.sub(r"\\(?=[_%&#])|[{}]", "", value)


def _latex_to_text(value: str) -> str:
    """Convert single commands. A full LaTeX parser would drop all that follows a bare %."""
    if "$" in value:
        value = _INLINE_MATHS.sub(r"{\1}", value)
    return _LATEX_TOKEN.sub(_convert_token, value).strip()


def _convert_token(match: re.Match[str]) -> str:
    if match["accent"]:
        return _convert_accent(match["accent"])
    if match["macro"]:
        return _convert_macro(match["macro"])
    escaped = match["escaped"] or ""
    if escaped in ("\\", ",", ";"):
        # A line break or a thin space.
        return " "
    # Braces, hyphenation hints and maths delimiters are dropped.
    return "" if escaped in "-/()" else escaped


@lru_cache(1_000)
def _convert_accent(command: str) -> str:
    return str(_load_converter().latex_to_text(command))


@lru_cache(1_000)
def _convert_macro(macro: str) -> str:
    """Return a macro's symbol. One that sets a style, such as emph, gives the empty string."""
    if macro in _MORE_SYMBOLS:
        return _MORE_SYMBOLS[macro]
    spec = _load_converter().latex_context.get_macro_spec(macro)
    symbol = spec and spec.simplify_repl
    # Any other replacement with % in it is a template for the macro's arguments.
    return symbol if isinstance(symbol, str) and (symbol == "%" or "%" not in symbol) else ""


@cache
def _load_converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()
