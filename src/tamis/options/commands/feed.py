"""The options of the `tamis feed` commands."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from tamis.options.aliases import Bool, FilePath, Label, OptionalFloat, OptionalLabel
from tamis.options.declaration import Options, option
from tamis.options.general import OUTPUT_FLAGS, ProgressOptions, RawOptions, ThreadOptions
from tamis.options.project import PROJECT_HELP, FetchOptions, QueueOptions, TimerOptions
from tamis.options.values import as_items, number, switch, whole
from tamis.progress import Progress


def _rule_numbers(value: Any) -> list[int]:
    return [whole(1, 2**62)(item) for item in as_items(value)]


class LikedClassOptions(Options, title="settings of feeds"):
    """The class that the queue ranks by."""

    positive: OptionalLabel = option(
        default=None, metavar="CLASS", help="the class of what you like; by default good"
    )


class QueueRunOptions(
    QueueOptions, LikedClassOptions, ThreadOptions, ProgressOptions, title="settings of feeds"
):
    """What `feed queue` and `feed quality` share."""

    days: OptionalFloat = option(
        default=None,
        parse=number(0, 100_000),
        metavar="N",
        help="rank what arrived in the last N days",
    )


class FeedAddOptions(FetchOptions, QueueOptions, LikedClassOptions, TimerOptions, ProgressOptions):
    """Follow Hacker News, a feed, a site or an OPML list, and store settings."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    sources: Sequence[FilePath] = option(
        default=(),
        kw_only=False,
        variadic=True,
        flags=(),
        form="list",
        metavar="SOURCE",
        help="hn, hn:front, a URL or a file",
    )
    days: OptionalFloat = option(
        default=None,
        parse=number(0.001, 800),
        metavar="N",
        help="how many days back the first fetch of hn goes",
    )

    if TYPE_CHECKING:
        # A dataclass cannot tell type checkers of `*sources`. A test keeps this list complete.
        def __init__(
            self,
            project: FilePath,
            *sources: FilePath,
            days: float | None = ...,
            pages: bool = ...,
            allow_private: bool = ...,
            hn_algolia: str = ...,
            hn_firebase: str = ...,
            description: str = ...,
            preset: str = ...,
            encoder: str | None = ...,
            random_share: float | str | None = ...,
            top: int | float | str = ...,
            positive: Label | None = ...,
            fetch_every: float = ...,
            progress: Progress = ...,
        ) -> None: ...


class FeedListOptions(Options):
    """Show the sources and how each has fared, or write them as OPML."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    output: FilePath | None = option(
        default=None, kw_only=False, flags=OUTPUT_FLAGS, metavar="OUT", help="an OPML file to write"
    )


class FeedRemoveOptions(Options):
    """Stop following a source."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    sources: Sequence[FilePath | int] = option(
        kw_only=False,
        variadic=True,
        flags=(),
        form="list",
        metavar="SOURCE",
        help="a source's number, address or title",
    )

    if TYPE_CHECKING:

        def __init__(self, project: FilePath, *sources: FilePath | int) -> None: ...


class FeedFetchOptions(FetchOptions, ProgressOptions):
    """Pull what is new from every source."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    force: Bool = option(
        default=False,
        parse=switch,
        form="switch",
        help="also ask sources that are paused after repeated failures",
    )


class FeedQueueOptions(QueueRunOptions, RawOptions):
    """Print the unread items that are worth reading, or write them as a feed."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        metavar="OUT",
        help="an Atom feed (.atom, .xml) or a table to write",
    )


class FeedRulesOptions(Options):
    """Block items or always show them, and list what is hidden."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    block_host: str | Collection[str] | None = option(
        default=None, metavar="HOST", form="list", help="hide items from this host"
    )
    block_author: str | Collection[str] | None = option(
        default=None, metavar="AUTHOR", form="list", help="hide items by this author"
    )
    block_words: str | Collection[str] | None = option(
        default=None,
        metavar="WORDS",
        form="list",
        help="hide items whose title has this whole word or phrase",
    )
    block_regex: str | Collection[str] | None = option(
        default=None,
        metavar="REGEX",
        form="list",
        help="hide items whose title matches this regular expression",
    )
    block_pattern: str | Collection[str] | None = option(
        default=None,
        metavar="PATTERN",
        form="list",
        help="hide items whose title has this text, even inside a word, or matches it as a regex",
    )
    show_host: str | Collection[str] | None = option(
        default=None, metavar="HOST", form="list", help="always show items from this host"
    )
    show_author: str | Collection[str] | None = option(
        default=None, metavar="AUTHOR", form="list", help="always show items by this author"
    )
    show_words: str | Collection[str] | None = option(
        default=None,
        metavar="WORDS",
        form="list",
        help="always show items whose title has this whole word or phrase",
    )
    show_regex: str | Collection[str] | None = option(
        default=None,
        metavar="REGEX",
        form="list",
        help="always show items whose title matches this regular expression",
    )
    show_pattern: str | Collection[str] | None = option(
        default=None,
        metavar="PATTERN",
        form="list",
        help="always show items whose title matches such a pattern",
    )
    remove: int | Collection[int] = option(
        default=(),
        parse=_rule_numbers,
        metavar="N",
        form="list",
        help="remove the rule of this number",
    )


class FeedQualityOptions(QueueRunOptions):
    """Say how well the queue ranks, and what it has learnt."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
