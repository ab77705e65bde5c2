"""The `tamis label` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import ProgressDisplay
from tamis.interface.help import summarise_command
from tamis.options.commands.label import LabelAppOptions

SUMMARY = summarise_command(LabelAppOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, LabelAppOptions, json=False)


def run(**options: Any) -> None:
    """Run the labelling app until it is interrupted."""
    with ProgressDisplay() as progress:
        tamis.label(**options, progress=progress)
