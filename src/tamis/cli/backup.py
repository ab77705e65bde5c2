"""The `tamis backup` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import show_result
from tamis.interface.help import summarise_command
from tamis.options.commands.backup import BackupOptions

SUMMARY = summarise_command(BackupOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, BackupOptions)


def run(json: bool = False, **options: Any) -> None:
    """Call `tamis.backup`, and print its result."""
    show_result(tamis.backup(**options), json)
