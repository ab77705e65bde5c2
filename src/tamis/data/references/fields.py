"""Map the column names that literature databases use to the standard fields of RIS."""

from collections.abc import Collection

from tamis.data.name_hints import REFERENCE_ABSTRACTS, REFERENCE_TITLES, reference_columns
from tamis.data.references.citations import find_named_columns

# For each RIS tag, the names in order of preference: lower case, with only letters and digits.
_NAMES_BY_TAG = {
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
    """Map each RIS tag to the columns that could hold it. Empty unless the table has references."""
    if not reference_columns(columns):
        return {}
    matches = {
        tag: find_named_columns(columns, names.split()) for tag, names in _NAMES_BY_TAG.items()
    }
    return {tag: names for tag, names in matches.items() if names}
