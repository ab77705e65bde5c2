"""The `tamis curve` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.curve import CurveOptions

SUMMARY = summarise_command(CurveOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, CurveOptions)


def run(**options: Any) -> None:
    """Call `tamis.curve`, and print its result."""
    # Recording the history of training takes time, and plain text does not show it.
    options["history"] = any(name in options for name in ("report", "charts", "json"))
    run_and_show(tamis.curve, options, suggest_report=True)
