"""The `tamis prepare` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.prepare import PrepareOptions

SUMMARY = summarise_command(PrepareOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, PrepareOptions)


def run(**options: Any) -> None:
    """Call `tamis.prepare`, and print its result."""
    note = "Nothing was saved. Add -o prepared.csv."
    run_and_show(tamis.prepare, options, unsaved_note=note)
