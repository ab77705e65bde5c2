"""The standard fields of a reference, under the names that literature databases give them."""

from collections.abc import Collection

from tamis.data.name_hints import REFERENCE_ABSTRACTS, REFERENCE_TITLES, reference_columns
from tamis.data.references.citations import among_columns

# By RIS tag, the best name first. In lower case, with letters and digits alone.
_NAMES = {
    "TI": " ".join(REFERENCE_TITLES),
    "AB": " ".join(REFERENCE_ABSTRACTS),
    "AU": "authors author authorsprimary authornames au",
    "PY": "year publicationyear publishedyear pubyear yearpublished py",
    "JO": "journalname journal journaltitle sourcetitle publicationtitle journalbook "
    "periodicalfull so",
    "DO": "doi articledoi itemdoi digitalobjectidentifier di",
    "KW": "keywords authorkeywords manualtags",
    "UR": "urls url link",
    "VL": "volume vl",
    "IS": "number issue",
    "SP": "startpage pagestart firstpage bp",
    "EP": "endpage pageend lastpage ep",
    "SN": "issn",
}


def standard_fields(columns: Collection[str]) -> dict[str, list[str]]:
    """For each RIS tag, the columns that could hold it. Empty unless these are references."""
    if not reference_columns(columns):
        return {}
    found = {tag: among_columns(columns, names.split()) for tag, names in _NAMES.items()}
    return {tag: names for tag, names in found.items() if names}
