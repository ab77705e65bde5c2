"""Parsing the dates of feed entries.

feedparser's own parser is not used, since it takes CET for UTC, and +0530 for +05.
"""

import re
from datetime import UTC, datetime

from dateutil import parser

# Hours ahead of UTC. An ambiguous abbreviation has its meaning in RFC 822, or else its commonest.
_UTC_OFFSETS = {
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "ET": -5, "CT": -6, "MT": -7, "PT": -8, "AST": -4, "ADT": -3, "AKST": -9, "AKDT": -8,
    "HST": -10, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "IST": 5.5, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5,
    "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
# This prefix is removed, since dateutil follows POSIX, in which GMT+2 is behind Greenwich.
_NAME_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC?) ?(?=[+-]\d)")
_NO_DATE = datetime(1, 1, 1)
_MAX_DATE_LENGTH = 100


def parse_timestamp(date: str) -> float | None:
    """Return a date as Unix seconds, or None if it is none. A missing or unknown zone is UTC."""
    date = _NAME_BEFORE_OFFSET.sub("", date.strip()[:_MAX_DATE_LENGTH])
    try:
        parsed = _parse_datetime(date)
        if parsed.year == _NO_DATE.year:
            return None
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _parse_datetime(date: str) -> datetime:
    try:
        return datetime.fromisoformat(date)
    except ValueError:
        parsed: datetime = parser.parse(date, default=_NO_DATE, tzinfos=_offset_seconds)
        return parsed


def _offset_seconds(zone_name: str | None, seconds: int | None) -> int:
    return int(3_600 * _UTC_OFFSETS.get(zone_name or "", 0)) if seconds is None else seconds
