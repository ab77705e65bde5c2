"""Notes on pages that could not be fetched."""

from tamis.errors import plural, shorten

_MAX_FAILURES_SHOWN = 3
_MAX_URL_LENGTH = 100


def describe_fetch_failures(failures: list[tuple[str, str]]) -> list[str]:
    """Name the first few of the pairs of a URL and a reason, and count the rest."""
    shown = failures[:_MAX_FAILURES_SHOWN]
    notes = [f"{shorten(url, _MAX_URL_LENGTH)}: {reason}" for url, reason in shown]
    if len(failures) > len(shown):
        notes.append(f"{plural(len(failures) - len(shown), 'more page')} could not be read.")
    return notes
