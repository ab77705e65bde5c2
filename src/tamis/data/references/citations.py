"""What tells which paper a record of a literature database is, in one spelling for all of them."""

import html
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from tamis.data.cells import as_text
from tamis.data.name_hints import REFERENCE_ABSTRACTS, REFERENCE_TITLES


class Citation(NamedTuple):
    """Each part is empty if the record lacks it."""

    doi: str = ""
    pmid: str = ""
    title: str = ""
    abstract: str = ""
    year: str = ""
    author: str = ""
    """The first author's surname."""


def _names(listed: str) -> tuple[str, ...]:
    return tuple(listed.split())


# In lower case, with letters and digits alone. The short ones are tags of RIS and Web of Science.
_DOIS = _names("doi dois doilink doiurl articledoi itemdoi digitalobjectidentifier di do")
_PMIDS = _names("pmid pubmedid pubmed medlinepmid pubmedidentifier pm")
_LINKS = _names("url urls link links uri fileattachments2")
_YEARS = _names(
    "year publicationyear publishedyear pubyear yearpublished py publicationdate datepublished "
    "pubdate date"
)
_AUTHORS = _names("authors author firstauthors firstauthor authorsprimary authornames au")
_DATABASES = _names("nameofdatabase databaseprovider database")
_OTHERS = _names(
    "keywords authorkeywords indexkeywords keywordsplus meshterms mesh subjects manualtags journal "
    "journalname journaltitle sourcetitle publicationtitle secondarytitle"
)
_DOI = r"""(10\.\d+(?:\.\d+)*/[^\s"{}]*[^\s"{}.,;'/\]])"""
_SUFFIXES = {"jr", "sr", "ii", "iii", "2nd", "3rd", "et", "al"}
_NOBODY = {"anonymous", "anon", "available", "listed", "na", "unknown"}
_MISSING_ABSTRACT = r"(?i)^\W*(?:no abstract(?: (?:is )?available)?|n/?a|not available)?\W*$"
_MARKUP = re.compile(r"</?(?:i|b|em|sub|sup|inf|scp|italic|bold|strong|span|mml:\w+)\b[^<>]*>")
_GREEK = {
    code: unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
    for code in range(ord("α"), ord("ω") + 1)
}
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "&": " and "}
)
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_SPELLING = _ACCENTS | _GREEK | _LETTERS


def has_citations(columns: Collection[str]) -> bool:
    """Whether the columns can tell one paper from another."""
    described = all(among_columns(columns, names) for names in (REFERENCE_TITLES, _YEARS, _AUTHORS))
    return described or bool(among_columns(columns, _DOIS + _PMIDS))


def is_bibliographic(texts: Collection[str]) -> bool:
    """Whether these text columns describe a paper, and are not, say, a sentence or a review."""
    main = among_columns(texts, REFERENCE_TITLES + REFERENCE_ABSTRACTS)
    others = among_columns(texts, _AUTHORS + _YEARS + _OTHERS)
    return len(main + others) == len(texts) and bool(main or not texts)


def title_and_abstract(columns: Collection[str]) -> tuple[list[str], list[str]]:
    """The best column for each of the two, or none."""
    return among_columns(columns, REFERENCE_TITLES)[:1], among_columns(
        columns, REFERENCE_ABSTRACTS
    )[:1]


def read_citations(frame: pl.DataFrame) -> list[Citation]:
    """Rows of several databases may be stacked, each with its own columns."""

    def first(names: Iterable[str], pattern: str | None = None) -> pl.Series:
        found = [_decoded(frame[name], pattern) for name in among_columns(frame.columns, names)]
        return _coalesced(frame.height, *found)

    database = first(_DATABASES)
    dois = first(_DOIS, _DOI), first(_LINKS, rf"(?i)doi\.org/{_DOI}")
    number = r"^\D{0,8}0*([1-9]\d{0,8})\D{0,2}$"
    pmids = (
        first(_PMIDS, number),
        first(_LINKS, r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/([1-9]\d*)"),
        # Zotero, Embase, and EndNote or Ovid each have their own place for it.
        first(["extra"], r"(?m)^PMID: *([1-9]\d*)"),
        _only_where(first(["custom5"], number), database.str.contains("(?i)embase")),
        _only_where(
            first(["accessionnumber"], number),
            database.str.contains(r"(?i)pubmed|\bnlm\b|^\W*(?:ovid )?medline"),
        ),
    )
    abstracts = first(REFERENCE_ABSTRACTS)
    parts = (
        _coalesced(frame.height, *dois).str.to_lowercase(),
        _coalesced(frame.height, *pmids),
        first(REFERENCE_TITLES),
        _only_where(abstracts, ~abstracts.str.head(80).str.contains(_MISSING_ABSTRACT)),
        first(_YEARS, r"(?:^|\D)(1[5-9]\d\d|20\d\d)(?:\D|$|\d{4}$)"),
        _mapped(first(_AUTHORS).str.extract(r'^(?:\[")?\s*([^;|\n"]+)'), first_surname),
    )
    return list(map(Citation, *(part.fill_null("").to_list() for part in parts)))


def words_of(text: str) -> list[str]:
    """Without letter case, accents, punctuation and markup, and with Greek letters spelt out."""
    text = _MARKUP.sub("", html.unescape(text))
    text = unicodedata.normalize("NFKD", text).casefold().translate(_SPELLING)
    # A plus sign is what tells CD4+ cells from CD4- cells.
    return re.findall(r"[^\W_]+|\+", text)


def first_surname(authors: str) -> str:
    """The last word of it, from `van Dyk, Anna`, `van Dyk AB, Li X` or `Anna B. van Dyk`."""
    name = re.split(r",| and | & ", authors)[0].replace(".-", "").replace(".", " ").split()
    name = [word for word in name if word.casefold() not in _SUFFIXES]
    # Initials that follow the surname.
    while len(name) > 1 and len(name[0]) > 1 and name[-1].isupper() and len(name[-1]) <= 3:
        name.pop()
    words = words_of(" ".join(name).replace("'", "").replace("’", ""))
    # Müller is also written Mueller and Muller.
    surname = re.sub("(?<=[aou])e", "", words[-1]) if words else ""
    return "" if surname in _NOBODY else surname


def among_columns(columns: Collection[str], names: Iterable[str]) -> list[str]:
    """The columns with one of these `names`, in their order, whatever their case or punctuation."""
    keys = {column: re.sub(r"[\W_]", "", "".join(words_of(column[:100]))) for column in columns}
    return [column for name in names for column in columns if keys[column] == name]


def _decoded(column: pl.Series, pattern: str | None) -> pl.Series:
    """A DOI may be escaped as in a URL or in BibTeX, or have been typeset with dashes."""
    cells = as_text(column).replace("[]", None)
    if pattern is None:
        return cells.str.strip_chars().replace("", None)
    if _DOI in pattern:
        cells = _mapped(cells, unquote).str.replace_all(r"\\", "").str.replace_all("[‐-―]", "-")
    return cells.str.extract(pattern)


def _mapped(cells: pl.Series, function: Callable[[str], str]) -> pl.Series:
    return pl.Series([cell and function(cell) for cell in cells.to_list()], dtype=pl.String)


def _only_where(cells: pl.Series, condition: pl.Series) -> pl.Series:
    return pl.select(pl.when(condition).then(cells)).to_series()


def _coalesced(height: int, *columns: pl.Series) -> pl.Series:
    blank = pl.repeat(None, height, dtype=pl.String, eager=True)
    return pl.select(pl.coalesce(*columns, blank)).to_series()
