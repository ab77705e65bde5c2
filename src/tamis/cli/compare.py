"""The `tamis compare` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.compare import CompareOptions

SUMMARY = summarise_command(CompareOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, CompareOptions)


def run(**options: Any) -> None:
    """Call `tamis.compare`, and print its result."""
    run_and_show(tamis.compare, options, suggest_report=True)
