"""The defaults that signatures show, which can be told from the same values typed by a caller.

`add(project, preset="balanced")` changes a project's preset, and `tune(data, ngrams=2)` keeps
`ngrams` out of the search. A wrapper that forwards the defaults of `inspect.signature` means
neither. So those defaults are equal to the plain values, but of a type of their own.
"""

from typing import Any


class SignatureDefault:
    """A value that was taken from a function's signature. It counts as not given."""


class _Text(SignatureDefault, str):
    pass


class _Integer(SignatureDefault, int):
    pass


class _Number(SignatureDefault, float):
    pass


class _Boolean(SignatureDefault, int):
    # `bool` cannot have subclasses.
    def __repr__(self) -> str:
        return repr(bool(self))


_MARKED_TYPES: dict[type, type] = {str: _Text, int: _Integer, float: _Number, bool: _Boolean}


def mark_default(value: Any) -> Any:
    """Return a string, number or boolean as a `SignatureDefault`, and any other value as it is."""
    return _MARKED_TYPES[type(value)](value) if type(value) in _MARKED_TYPES else value
