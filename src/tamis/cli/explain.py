"""The `tamis explain` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import show_result
from tamis.interface.help import summarise_command
from tamis.options.commands.explain import ExplainOptions

SUMMARY = summarise_command(ExplainOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, ExplainOptions)


def run(json: bool = False, **options: Any) -> None:
    """Call `tamis.explain`, and print its result."""
    show_result(tamis.explain(**options), json)
