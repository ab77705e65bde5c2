"""Tell Python callers which keywords the flags in an error message stand for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tamis.errors import TamisError
from tamis.options.declaration import Option, Options


@contextmanager
def noting_keywords(options: type[Options]) -> Iterator[None]:
    """Add a note such as "In Python, --yes is yes=True." to an error that names flags.

    A traceback shows the note. The message stays the one that the command prints.
    """
    try:
        yield
    except TamisError as error:
        by_flag = {flag: item for item in options.declared.values() for flag in item.spellings}
        flags = dict.fromkeys(re.findall(r"--[a-z][a-z0-9-]*", str(error)))
        pairs = [f"{flag} is {_as_keyword(by_flag[flag])}" for flag in flags if flag in by_flag]
        if pairs and not hasattr(error, "__notes__"):
            error.add_note(f"In Python, {', and '.join(pairs)}.")
        raise


def _as_keyword(option: Option) -> str:
    if option.form in ("switch", "negatable"):
        return f"{option.name}={not option.default}"
    return f"the keyword {option.name}"
