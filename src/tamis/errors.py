"""The one error that tamis raises for bad input, and the wording its messages share."""

from collections.abc import Iterable


class TamisError(ValueError):
    """Input that tamis cannot use. The message is one line: the cause, then the remedy."""


class SeveralSheets(TamisError):
    """It has their names, so that a page can offer them."""

    def __init__(self, message: str, sheets: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.sheets = list(sheets)


class WrongEncoding(TamisError):
    """The encoding is unknown or does not fit, so that a page can offer others."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause


class Abandoned(Exception):
    """Ends work on another thread that nobody wants any more."""


def quoted(names: Iterable[object], most: int = 8) -> str:
    """List names for a message: `"a", "b" and "c"`, cut short when there are many."""
    shown = [f'"{shortened(str(name))}"' for name in names]
    if len(shown) > most:
        shown = [*shown[:most], f"{len(shown) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def shortened(text: str, most: int = 60) -> str:
    """Fit users' text on part of one line."""
    text = "".join(c if c.isprintable() else " " for c in text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


def counted(number: int, noun: str) -> str:
    """A number with its noun: `1 row`, `2,000 rows`, `3 classes`."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:150]
