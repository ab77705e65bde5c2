"""The dates of entries. feedparser's own reading takes CET for UTC, and 10:00+0530 for 10:00+05."""

import re
from datetime import UTC, datetime

from dateutil import parser

# Where an abbreviation has several meanings, this is that of RFC 822 or else the commonest.
_HOURS_AHEAD = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"ET": -5, "CT": -6, "MT": -7, "PT": -8, "AST": -4, "ADT": -3, "AKST": -9, "AKDT": -8},
    **{"HST": -10, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"IST": 5.5, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
# dateutil follows POSIX, in which GMT+2 is behind Greenwich.
_NAME_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC?) ?(?=[+-]\d)")
_NO_DATE = datetime(1, 1, 1)
_LONGEST_DATE = 100


def timestamp_of(date: str) -> float | None:
    """None if it is no date. One with no zone, or an unknown one, is taken to be in UTC."""
    date = _NAME_BEFORE_OFFSET.sub("", date.strip()[:_LONGEST_DATE])
    try:
        moment = _moment(date)
        if moment.year == _NO_DATE.year:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _moment(date: str) -> datetime:
    try:
        return datetime.fromisoformat(date)
    except ValueError:
        moment: datetime = parser.parse(date, default=_NO_DATE, tzinfos=_offset)
        return moment


def _offset(name: str | None, seconds: int | None) -> int:
    return int(3_600 * _HOURS_AHEAD.get(name or "", 0)) if seconds is None else seconds
