"""The `tamis distill` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.distill import DistillOptions

SUMMARY = summarise_command(DistillOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, DistillOptions)


def run(**options: Any) -> None:
    """Call `tamis.distill`, and print its result."""
    note = "The student was not saved. Add -o student.tamis to keep it."
    run_and_show(tamis.distill, options, unsaved_note=note)
