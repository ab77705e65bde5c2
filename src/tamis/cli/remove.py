"""The `tamis remove` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import show_result
from tamis.interface.help import summarise_command
from tamis.options.commands.remove import RemoveOptions

SUMMARY = summarise_command(RemoveOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, RemoveOptions)


def run(json: bool = False, **options: Any) -> None:
    """Call `tamis.remove`, and print its result."""
    show_result(tamis.remove(**options), json)
