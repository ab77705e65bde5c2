"""The `tamis add` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.add import AddOptions

SUMMARY = summarise_command(AddOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, AddOptions)


def run(**options: Any) -> None:
    """Call `tamis.add`, and print its result."""
    run_and_show(tamis.add, options)
