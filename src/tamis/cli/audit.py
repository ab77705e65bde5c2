"""The `tamis audit` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.interface.help import summarise_command
from tamis.options.commands.audit import AuditOptions

SUMMARY = summarise_command(AuditOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, AuditOptions)


def run(**options: Any) -> None:
    """Call `tamis.audit`, and print its result."""
    note = "Add -o audit.xlsx to get every row."
    run_and_show(tamis.audit, options, unsaved_note=note)
