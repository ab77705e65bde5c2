"""`tamis.feed.add`, `list`, `remove` and `fetch`: a project's sources, and their new items."""

import shlex
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tamis.data.files import AnyPath, atomic_write, check_output
from tamis.errors import TamisError, counted, quoted, shortened
from tamis.feeds.sources import Source, add_sources, read_sources, remove_source
from tamis.options.values import number, parsed
from tamis.progress import Progress, no_progress
from tamis.project.settings import FETCHING, RANKING, TIMER, checked
from tamis.project.store import SUFFIX, Project, is_project, update_project
from tamis.report.blocks import Block, ReportTable
from tamis.report.result import Result

# The HTTP client and the parsers take longer to import than most of these functions take to run.
if TYPE_CHECKING:
    from tamis.feeds.poll import PollResult

_FAILURES_SHOWN = 3


@dataclass(frozen=True, repr=False)
class Sources(Result):
    sources: list[Source]
    """All that the project follows."""
    said: list[str]
    """What was done. If nothing was, the sources are shown."""
    notes: list[str]

    def blocks(self) -> list[Block]:
        rows = [
            (
                one.id,
                shortened(one.name, 30),
                shortened(one.display_address, 70),
                one.items,
                status_of(one),
            )
            for one in self.sources
        ]
        table = ReportTable(("number", "source", "address", "items", "last fetch"), rows)
        return [*self.said] or [table if rows else "It follows nothing. Use tamis feed add."]

    def to_dict(self) -> dict[str, Any]:
        return {"sources": list(map(source_view, self.sources)), "notes": self.notes}


@dataclass(frozen=True, repr=False)
class Fetched(Result):
    polled: "list[PollResult]"
    pages: int | None
    """The items that got their page's text, if pages were asked for."""
    notes: list[str]

    @property
    def new(self) -> int:
        return sum(one.new for one in self.polled)

    @property
    def failed(self) -> int:
        return sum(one.source.error is not None for one in self.polled)

    def blocks(self) -> list[Block]:
        text = f"{counted(self.new, 'new item')} from {counted(len(self.polled), 'source')}."
        if self.failed:
            text += f" {self.failed:,} failed."
        if self.pages is not None:
            text += f" Read {counted(self.pages, 'page')}."
        return [text]

    def to_dict(self) -> dict[str, Any]:
        each = [source_view(one.source) | {"new": one.new} for one in self.polled]
        counts = {"new": self.new, "failed": self.failed, "pages": self.pages}
        return counts | {"sources": each, "notes": self.notes}


def add(
    project: AnyPath,
    *sources: AnyPath,
    days: float | None = None,
    positive: object = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Sources:
    """Follow each of `sources`, making the project if need be, and store the settings `options`.

    The first fetch of `hn` goes back this many `days`.
    """
    from tamis.feeds.configuration import configure_for_feeds
    from tamis.feeds.subscriptions import resolve_sources

    changes = checked(options, FETCHING | RANKING | TIMER)
    days, notes = parsed("days", days, number(0.001, 800)), list[str]()
    if not is_project(project):
        if not sources or "://" in str(project):
            raise TamisError(
                f"There is no project {project}. Name a project and then a source, like: "
                f"tamis feed add news{SUFFIX} hn"
            )
        check_output(project)
    progress("Looking for feeds", None)
    reach: Any = "any" if changes.get("allow_private") else "named"
    found = [one for typed in sources for one in resolve_sources(str(typed), reach, notes, days)]

    def change(opened: Project) -> tuple[list[Source], list[Source]]:
        configure_for_feeds(opened, positive)
        if changes:
            replace(opened.settings(), **changes).require_use_for_encoder()
            opened.update_settings(**changes)
        return add_sources(opened, found), read_sources(opened)

    new, every = update_project(project, change)
    said = []
    if new:
        names = quoted(one.name for one in new) if len(new) < 4 else counted(len(new), "source")
        said.append(f"Added {names}.")
    if changes:
        said.append("Saved the settings.")
    if len(found) > len(new):
        said.append(f"Passed over {len(found) - len(new):,} that it followed.")
    said.append(f"{project} follows {counted(len(every), 'source')}.")
    following = f"Next: tamis feed fetch {shlex.quote(str(project))}"
    return Sources(every, [" ".join(said), following], notes)


def sources(project: AnyPath, output: AnyPath | None = None) -> Sources:
    """What a project follows. `output` is an OPML file to write."""
    if output is not None:
        if Path(output).suffix.lower() not in (".opml", ".xml"):
            raise TamisError(f"The list is written as OPML, so end {output} in .opml.")
        check_output(output, [project])
    with open_followed(project) as opened, opened.read_transaction():
        every = read_sources(opened)
    if output is None:
        return Sources(every, [], [])
    spare_sources(output, every)
    with atomic_write(output) as file:
        file.write(opml_of(project, every))
    return Sources(every, [f"Saved {output}, with {counted(len(every), 'source')}."], [])


def remove(project: AnyPath, *sources: object) -> Sources:
    """Stop following sources, given by number, address or title. Their items and labels stay."""
    with open_followed(project) as opened, opened.write_transaction():
        gone = [remove_source(opened, str(one)) for one in sources]
        said = f"Removed {quoted(one.name for one in gone)}. The items stay."
        return Sources(read_sources(opened), [said], [])


def fetch(
    project: AnyPath, *, force: bool = False, progress: Progress = no_progress, **options: Any
) -> Fetched:
    """Pull what is new from every source. `options` hold for this call alone.

    `force` also asks the sources that are resting after several failures.
    """
    from tamis.feeds.poll import poll

    changes, pages = checked(options, FETCHING), None
    with open_followed(project) as opened:
        settings = replace(opened.settings(), **changes)
        polled = poll(opened, settings, partial(progress, "Fetching"), force=force)
        if not polled:
            raise TamisError(f"{project} follows no source. Add one with tamis feed add.")
        notes = [
            f"{one.source.name} ({one.source.display_address}): {status_of(one.source)}"
            for one in polled
            if one.source.error
        ]
        if settings.pages:
            from tamis.feeds.page_texts import add_page_texts

            pages, failures = add_page_texts(opened, settings, partial(progress, "Reading pages"))
            notes += describe_failures(failures)
    return Fetched(polled, pages, notes)


def describe_failures(failures: list[tuple[str, str]]) -> list[str]:
    """For links whose page could not be read, with the reason for each."""
    notes = [f"{shortened(link, 100)}: {reason}" for link, reason in failures[:_FAILURES_SHOWN]]
    if more := len(failures) - len(notes):
        notes.append(f"{counted(more, 'more page')} could not be read.")
    return notes


def opml_of(project: AnyPath, every: list[Source]) -> bytes:
    from tamis.feeds.opml import as_opml
    from tamis.feeds.subscriptions import exported_address

    return as_opml(Path(project).name, [(exported_address(one), one.name) for one in every])


def source_view(source: Source) -> dict[str, Any]:
    about = {
        "id": source.id,
        "title": source.name,
        "url": source.display_address,
        "items": source.items,
    }
    return about | {"fetched": source.fetched, "error": source.error, "status": status_of(source)}


def status_of(source: Source) -> str:
    if source.error is None:
        return "not yet" if source.fetched is None else _moment(source.fetched)
    again = max(source.not_before, source.state.get("rests", 0))
    if again > time.time():
        return f"{source.error} Left alone until {_moment(again)}."
    return source.error


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC).astimezone():%Y-%m-%d %H:%M}"


def spare_sources(output: AnyPath, every: list[Source]) -> None:
    check_output(output, [one.address for one in every if not one.link])


def open_followed(project: AnyPath) -> Project:
    if not Path(project).expanduser().exists():
        raise TamisError(f"There is no project {project}. Make one with tamis feed add.")
    return Project(project)
