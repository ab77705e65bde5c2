"""Parsers of option values. Each takes a Python value or its spelling on the command line.

NumPy's numbers are accepted wherever Python's are, and come back as Python's.
"""

import math
import re
from collections.abc import Callable, Iterable
from numbers import Number
from os import PathLike
from types import NoneType
from typing import Any

from tamis.errors import TamisError, quoted
from tamis.options.aliases import Columns
from tamis.options.value_types import describe_value, to_builtin

Parser = Callable[[Any], Any]
"""Returns a value in its standard form, or raises `ValueError` with what the value must be."""

# Limits from here up exist only to fit machine integers, so messages mention them only when
# they are exceeded.
_HUGE = 2**62
_SIZE_PREFIXES = " kmgt"


def whole(minimum: int, maximum: float = math.inf) -> Callable[[Any], int]:
    """Make a parser of whole numbers in a range."""

    def parse(value: Any) -> int:
        text = str(value).strip().removesuffix(".0")
        if not (text.isdecimal() and minimum <= int(text) <= maximum):
            is_too_large = text.isdecimal() and int(text) > maximum
            end = "up" if maximum >= _HUGE and not is_too_large else f"to {maximum:,}"
            raise ValueError(f"a whole number from {minimum} {end}")
        return int(text)

    return parse


def number(minimum: float, maximum: float) -> Callable[[Any], float]:
    """Make a parser of numbers in a range."""

    def parse(value: Any) -> float:
        try:
            result = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            result = math.nan
        if not minimum <= result <= maximum:
            raise ValueError(f"a number from {minimum:g} to {maximum:g}")
        return result

    return parse


def share(minimum: float, maximum: float) -> Callable[[Any], float]:
    """Make a parser of a share that is written like 0.2 or 20%."""

    def parse(value: Any) -> float:
        text = str(value).strip()
        if text.endswith("%"):
            return number(100 * minimum, 100 * maximum)(text[:-1]) / 100
        return number(minimum, maximum)(value)

    return parse


def size(minimum: int) -> Callable[[Any], int]:
    """Make a parser of a number of bytes, which may be written like 2MB or 1.5GiB."""

    def parse(value: Any) -> int:
        match = re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
        if match:
            digits, prefix, binary = match.groups()
            unit = (1024 if binary else 1000) ** _SIZE_PREFIXES.index(prefix or " ")
            if minimum <= float(digits) * unit < _HUGE:
                return int(float(digits) * unit)
        example = "4GB" if minimum > 10**6 else "2MB"
        raise ValueError(f"a size such as {example}, of at least {minimum / 1e6:g} MB")

    return parse


def one_of(*names: str, **aliases: Any) -> Parser:
    """Make a parser of one of `names`, in any case and with any hyphens, underscores or spaces."""

    def simplify(name: object) -> str:
        return re.sub("[-_ ]", "", str(name).lower())

    def parse(value: Any) -> Any:
        choices = {simplify(name): name for name in names} | aliases
        if simplify(value) not in choices:
            raise ValueError(f"one of {', '.join(names)}")
        return choices[simplify(value)]

    return parse


def switch(value: Any) -> bool:
    """Parse a boolean, 1 or 0, or a word such as "on" or "no"."""
    text = str(value).strip().lower()
    if text in ("on", "true", "yes", "1"):
        return True
    if text in ("off", "false", "no", "0", "none"):
        return False
    raise ValueError("on or off")


def string(value: Any) -> str:
    """Parse a string. A number or a path stands for its text."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | PathLike):
        raise ValueError("a string")
    return str(value)


def name_or_none(value: Any) -> str | None:
    """Parse a name. "none" and "off" are None."""
    return None if str(value).lower() in ("none", "off") else string(value)


def lower_case(value: Any) -> str:
    """Read a name in any case. A registry further up decides whether it exists."""
    return string(value).lower()


def parse_value(name: str, value: Any, parse: Parser) -> Any:
    """Parse the value of the option `name`, and raise a `TamisError` if it is invalid."""
    try:
        is_numpy_scalar = getattr(value, "shape", None) == ()
        return parse(to_builtin(value) if is_numpy_scalar else value)
    except TamisError:
        raise
    except ValueError as requirement:
        is_short = isinstance(value, Number | list | tuple | NoneType)
        shown = quoted([value]) if is_short else describe_value(value)
        raise TamisError(f"{name} is {shown}. Give {requirement}.") from None


def format_value(value: Any) -> str:
    """Write a value as it would be typed."""
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return "-".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def as_items(value: Any) -> list[Any]:
    """Return the items of a collection, or a list of a single value. A string is one value."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def as_values(value: Any) -> list[Any]:
    """Like `as_items`, but a string such as "1,10,50" is split at its commas."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return as_items(value)


def listed(names: Columns) -> list[str]:
    """Return one name, several names or None as a list of strings."""
    return [] if names is None else [str(name) for name in as_items(names)]


def distinct(values: Iterable[Any]) -> list[Any]:
    """Return the values without repeats, in order. They need not be hashable."""
    kept: list[Any] = []
    for value in values:
        if value not in kept:
            kept.append(value)
    return kept
