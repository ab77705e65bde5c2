"""The `tamis link` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.link import LinkOptions

SUMMARY = summarise_command(LinkOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, LinkOptions)


def run(**options: Any) -> None:
    """Call `tamis.link`, and print its result."""
    note = "Add -o links.csv to get the links."
    run_and_show(tamis.link, options, unsaved_note=note)
