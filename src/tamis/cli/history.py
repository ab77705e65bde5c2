"""The `tamis history` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import show_result
from tamis.interface.help import summarise_command
from tamis.options.commands.history import HistoryOptions

SUMMARY = summarise_command(HistoryOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, HistoryOptions)


def run(json: bool = False, **options: Any) -> None:
    """Call `tamis.history`, and print its result."""
    show_result(tamis.history(**options), json)
