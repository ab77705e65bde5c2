"""The `tamis train` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.train import TrainOptions

SUMMARY = summarise_command(TrainOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, TrainOptions)


def run(**options: Any) -> None:
    """Call `tamis.train`, and print its result."""
    note = "The model was not saved. Add -o model.tamis to keep it."
    run_and_show(tamis.train, options, unsaved_note=note)
