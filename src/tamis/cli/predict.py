"""The `tamis predict` command."""

import sys
from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import ProgressDisplay, show_result
from tamis.interface.help import summarise_command
from tamis.options.commands.predict import PredictOptions

SUMMARY = summarise_command(PredictOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, PredictOptions)


def run(output: str = "-", json: bool = False, **options: Any) -> None:
    """Call `tamis.predict`. With no output file, the rows go to standard output."""
    prints_csv = output == "-" and not json
    if prints_csv:
        options["output"] = sys.stdout.buffer
    elif output != "-":
        options["output"] = output
    with ProgressDisplay(streams_results=prints_csv) as progress:
        result = tamis.predict(**options, progress=progress)
    show_result(result, json, notes_only=prints_csv)
