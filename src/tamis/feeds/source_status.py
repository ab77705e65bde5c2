"""Describe the sources that a project follows, for the command line and for the app."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tamis.feeds.sources import BACKOFF_UNTIL, Source
from tamis.options.aliases import FilePath


def source_to_dict(source: Source) -> dict[str, Any]:
    """Return a source as JSON shows it. Its address has no password."""
    return {
        "id": source.id,
        "title": source.name,
        "url": source.display_address,
        "items": source.items,
        "fetched": source.fetched,
        "error": source.error,
        "status": describe_status(source),
    }


def describe_status(source: Source) -> str:
    """Say when a source was last fetched, or why that failed and until when it is paused."""
    if source.error is None:
        return "not yet" if source.fetched is None else _format_time(source.fetched)
    paused_until = max(source.not_before, source.state.get(BACKOFF_UNTIL, 0))
    if paused_until > time.time():
        return f"{source.error} Left alone until {_format_time(paused_until)}."
    return source.error


def _format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC).astimezone():%Y-%m-%d %H:%M}"


def sources_to_opml(project: FilePath, sources: list[Source]) -> bytes:
    """Return the sources as an OPML file, which has the project's name as its title."""
    from tamis.feeds.opml import as_opml
    from tamis.feeds.subscriptions import exported_address

    outlines = [(exported_address(source), source.name) for source in sources]
    return as_opml(Path(project).name, outlines)
