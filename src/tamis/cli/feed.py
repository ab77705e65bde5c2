"""The `tamis feed` command, and its subcommands."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_declared_subcommands
from tamis.cli.console import ProgressDisplay, show_result
from tamis.errors import TamisError
from tamis.options.commands import feed
from tamis.options.declaration import Options

SUMMARY = "follow Hacker News and feeds, and read what is worth your time"
SUBCOMMANDS: dict[str, type[Options]] = {
    "add": feed.FeedAddOptions,
    "list": feed.FeedListOptions,
    "remove": feed.FeedRemoveOptions,
    "fetch": feed.FeedFetchOptions,
    "queue": feed.FeedQueueOptions,
    "rules": feed.FeedRulesOptions,
    "quality": feed.FeedQualityOptions,
}


def configure(parser: ArgumentParser) -> None:
    """Add the subcommands and their arguments."""
    add_declared_subcommands(parser, SUBCOMMANDS)


def run(action: str, project: str, json: bool = False, **options: Any) -> None:
    """Call the function of `tamis.feed` that `action` names, and print its result."""
    sources = options.pop("sources", ())
    with ProgressDisplay() as progress:
        if "progress" in SUBCOMMANDS[action].declared:
            options["progress"] = progress
        result = getattr(tamis.feed, action)(project, *sources, **options)
    show_result(result, json)
    if action == "fetch" and result.failed == len(result.polled):
        raise TamisError("No source could be read. Check the network, and the notes above.")
