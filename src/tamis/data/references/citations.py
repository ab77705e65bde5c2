"""Extract the fields that identify a paper, normalised across literature databases."""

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
    """The fields that identify a paper. Each is empty if the record lacks it."""

    doi: str = ""
    pmid: str = ""
    title: str = ""
    abstract: str = ""
    year: str = ""
    author: str = ""
    """The first author's surname."""


def _split_names(names: str) -> tuple[str, ...]:
    return tuple(names.split())


# Column names in lower case, with only letters and digits. Those of two letters are tags of RIS
# and Web of Science.
_DOI_COLUMNS = _split_names(
    "doi dois doilink doiurl articledoi itemdoi digitalobjectidentifier di do"
)
_PMID_COLUMNS = _split_names("pmid pubmedid pubmed medlinepmid pubmedidentifier pm")
_LINK_COLUMNS = _split_names("url urls link links uri fileattachments2")
_YEAR_COLUMNS = _split_names(
    "year publicationyear publishedyear pubyear yearpublished py publicationdate datepublished "
    "pubdate date"
)
_AUTHOR_COLUMNS = _split_names(
    "authors author firstauthors firstauthor authorsprimary authornames au"
)
_DATABASE_COLUMNS = _split_names("nameofdatabase databaseprovider database")
_OTHER_COLUMNS = _split_names(
    "keywords authorkeywords indexkeywords keywordsplus meshterms mesh subjects manualtags journal "
    "journalname journaltitle sourcetitle publicationtitle secondarytitle"
)
_DOI = r"""(10\.\d+(?:\.\d+)*/[^\s"{}]*[^\s"{}.,;'/\]])"""
_PMID = r"^\D{0,8}0*([1-9]\d{0,8})\D{0,2}$"
_PUBMED_URL = r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/([1-9]\d*)"
_YEAR = r"(?:^|\D)(1[5-9]\d\d|20\d\d)(?:\D|$|\d{4}$)"
_FIRST_AUTHOR = r'^(?:\[")?\s*([^;|\n"]+)'
_NAME_SUFFIXES = {"jr", "sr", "ii", "iii", "2nd", "3rd", "et", "al"}
_PLACEHOLDER_AUTHORS = {"anonymous", "anon", "available", "listed", "na", "unknown"}
_MISSING_ABSTRACT = r"(?i)^\W*(?:no abstract(?: (?:is )?available)?|n/?a|not available)?\W*$"
_MARKUP = re.compile(r"</?(?:i|b|em|sub|sup|inf|scp|italic|bold|strong|span|mml:\w+)\b[^<>]*>")
_GREEK_NAMES = {
    code: unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
    for code in range(ord("α"), ord("ω") + 1)
}
_SPECIAL_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "&": " and "}
)
_COMBINING_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_TRANSLITERATION = _COMBINING_ACCENTS | _GREEK_NAMES | _SPECIAL_LETTERS


def has_citations(columns: Collection[str]) -> bool:
    """Return whether the columns identify papers: by DOI or PMID, or by title, year and author."""
    has_title_year_author = all(
        find_named_columns(columns, names)
        for names in (REFERENCE_TITLES, _YEAR_COLUMNS, _AUTHOR_COLUMNS)
    )
    return has_title_year_author or bool(find_named_columns(columns, _DOI_COLUMNS + _PMID_COLUMNS))


def is_bibliographic(texts: Collection[str]) -> bool:
    """Return whether these text columns describe a whole paper, and not a sentence or a review."""
    main = find_named_columns(texts, REFERENCE_TITLES + REFERENCE_ABSTRACTS)
    others = find_named_columns(texts, _AUTHOR_COLUMNS + _YEAR_COLUMNS + _OTHER_COLUMNS)
    return len(main + others) == len(texts) and bool(main or not texts)


def title_and_abstract(columns: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the best column for the title and for the abstract, each as a list of at most one."""
    titles = find_named_columns(columns, REFERENCE_TITLES)
    abstracts = find_named_columns(columns, REFERENCE_ABSTRACTS)
    return titles[:1], abstracts[:1]


def read_citations(frame: pl.DataFrame) -> list[Citation]:
    """Return each row's citation. Rows may come from several databases, with different columns."""
    dois = _read_field(frame, _DOI_COLUMNS, _DOI)
    dois = dois.fill_null(_read_field(frame, _LINK_COLUMNS, rf"(?i)doi\.org/{_DOI}"))
    abstracts = _read_field(frame, REFERENCE_ABSTRACTS)
    first_authors = _read_field(frame, _AUTHOR_COLUMNS).str.extract(_FIRST_AUTHOR)
    fields = (
        dois.str.to_lowercase(),
        _read_pmids(frame),
        _read_field(frame, REFERENCE_TITLES),
        _keep_where(abstracts, ~abstracts.str.head(80).str.contains(_MISSING_ABSTRACT)),
        _read_field(frame, _YEAR_COLUMNS, _YEAR),
        _map_cells(first_authors, first_surname),
    )
    return list(map(Citation, *(field.fill_null("").to_list() for field in fields)))


def normalise_words(text: str) -> list[str]:
    """Split into words without case, accents, punctuation or markup. Spell out Greek letters."""
    text = _MARKUP.sub("", html.unescape(text))
    text = unicodedata.normalize("NFKD", text).casefold().translate(_TRANSLITERATION)
    # A plus sign is kept, because it tells CD4+ cells from CD4- cells.
    return re.findall(r"[^\W_]+|\+", text)


def first_surname(authors: str) -> str:
    """Return the last word of the first author's surname, normalised.

    That is `dyk` for `van Dyk, Anna`, for `van Dyk AB, Li X` and for `Anna B. van Dyk`.
    """
    first_author = re.split(r",| and | & ", authors)[0]
    name = first_author.replace(".-", "").replace(".", " ").split()
    name = [word for word in name if word.casefold() not in _NAME_SUFFIXES]
    # Drop the initials that follow the surname.
    while len(name) > 1 and len(name[0]) > 1 and name[-1].isupper() and len(name[-1]) <= 3:
        name.pop()
    words = normalise_words(" ".join(name).replace("'", "").replace("’", ""))
    # Müller is also written Mueller and Muller.
    surname = re.sub("(?<=[aou])e", "", words[-1]) if words else ""
    return "" if surname in _PLACEHOLDER_AUTHORS else surname


def find_named_columns(columns: Collection[str], names: Iterable[str]) -> list[str]:
    """Return the columns that match `names`, in that order, ignoring case and punctuation."""
    keys = {
        column: re.sub(r"[\W_]", "", "".join(normalise_words(column[:100]))) for column in columns
    }
    return [column for name in names for column in columns if keys[column] == name]


def _read_pmids(frame: pl.DataFrame) -> pl.Series:
    database = _read_field(frame, _DATABASE_COLUMNS)
    is_embase = database.str.contains("(?i)embase")
    is_pubmed = database.str.contains(r"(?i)pubmed|\bnlm\b|^\W*(?:ovid )?medline")
    return _coalesce(
        frame.height,
        _read_field(frame, _PMID_COLUMNS, _PMID),
        _read_field(frame, _LINK_COLUMNS, _PUBMED_URL),
        # Zotero, Embase, and EndNote or Ovid each put it in another field.
        _read_field(frame, ["extra"], r"(?m)^PMID: *([1-9]\d*)"),
        _keep_where(_read_field(frame, ["custom5"], _PMID), is_embase),
        _keep_where(_read_field(frame, ["accessionnumber"], _PMID), is_pubmed),
    )


def _read_field(frame: pl.DataFrame, names: Iterable[str], pattern: str | None = None) -> pl.Series:
    """Return each row's first value among the columns `names`, or its first match of `pattern`."""
    columns = [_extract(frame[name], pattern) for name in find_named_columns(frame.columns, names)]
    return _coalesce(frame.height, *columns)


def _extract(column: pl.Series, pattern: str | None) -> pl.Series:
    cells = as_text(column).replace("[]", None)
    if pattern is None:
        return cells.str.strip_chars().replace("", None)
    if _DOI in pattern:
        # A DOI may be escaped as in a URL or in BibTeX, or have been typeset with dashes.
        cells = _map_cells(cells, unquote).str.replace_all(r"\\", "").str.replace_all("[‐-―]", "-")
    return cells.str.extract(pattern)


def _map_cells(cells: pl.Series, function: Callable[[str], str]) -> pl.Series:
    return pl.Series([cell and function(cell) for cell in cells.to_list()], dtype=pl.String)


def _keep_where(cells: pl.Series, condition: pl.Series) -> pl.Series:
    return pl.select(pl.when(condition).then(cells)).to_series()


def _coalesce(height: int, *columns: pl.Series) -> pl.Series:
    nulls = pl.repeat(None, height, dtype=pl.String, eager=True)
    return pl.select(pl.coalesce(*columns, nulls)).to_series()
