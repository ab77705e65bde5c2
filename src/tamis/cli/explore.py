"""The `tamis explore` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.explore import ExploreOptions

SUMMARY = summarise_command(ExploreOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, ExploreOptions)


def run(**options: Any) -> None:
    """Call `tamis.explore`, and print its result."""
    note = "Add -o clusters.csv to get each row's cluster."
    run_and_show(tamis.explore, options, unsaved_note=note, suggest_report=True)
