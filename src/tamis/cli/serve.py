"""The `tamis serve` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.interface.help import summarise_command
from tamis.options.commands.serve import ServeOptions

SUMMARY = summarise_command(ServeOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, ServeOptions, json=False)


def run(**options: Any) -> None:
    """Run the prediction server until it is interrupted."""
    tamis.serve(**options)
