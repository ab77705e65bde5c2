"""The `tamis simulate` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.simulate import SimulateOptions

SUMMARY = summarise_command(SimulateOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, SimulateOptions)


def run(**options: Any) -> None:
    """Call `tamis.simulate`, and print its result."""
    run_and_show(tamis.simulate, options, suggest_report=True)
