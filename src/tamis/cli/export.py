"""The `tamis export` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.export import ExportOptions

SUMMARY = summarise_command(ExportOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, ExportOptions)


def run(**options: Any) -> None:
    """Call `tamis.export`, and print its result."""
    run_and_show(tamis.export, options)
