"""The `tamis evaluate` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import show_report_paths, show_result
from tamis.interface.help import summarise_command
from tamis.options.commands.evaluate import EvaluateOptions

SUMMARY = summarise_command(EvaluateOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, EvaluateOptions)


def run(json: bool = False, **options: Any) -> None:
    """Call `tamis.evaluate`, and print its result."""
    show_result(tamis.evaluate(**options), json)
    show_report_paths(options)
