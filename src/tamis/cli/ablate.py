"""The `tamis ablate` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.ablate import AblateOptions

SUMMARY = summarise_command(AblateOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, AblateOptions)


def run(**options: Any) -> None:
    """Call `tamis.ablate`, and print its result."""
    run_and_show(tamis.ablate, options, suggest_report=True)
