"""The `tamis tune` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.tune import TuneOptions

SUMMARY = summarise_command(TuneOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, TuneOptions)


def run(**options: Any) -> None:
    """Call `tamis.tune`, and print its result."""
    note = "The model was not saved. Add -o model.tamis to keep it."
    run_and_show(tamis.tune, options, unsaved_note=note, suggest_report=True)
