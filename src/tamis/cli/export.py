"""The `tamis export` command."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.arguments import add_options
from tamis.cli.console import run_and_show
from tamis.errors import TamisError
from tamis.interface.help import summarise_command
from tamis.options.commands.export import ExportOptions
from tamis.options.declaration import no_effect_error

SUMMARY = summarise_command(ExportOptions)


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_options(parser, ExportOptions)


def run(**options: Any) -> None:
    """Call `tamis.export`, and print its result."""
    if "output" not in options:
        if "report" not in options:
            raise TamisError("Name a file to write, with -o OUT, --report FILE or both.")
        for name in ("sort", "judgements", "codebook", "raw"):
            if options.get(name):
                raise no_effect_error(f"--{name}", "without -o")
        options["predictions"] = False
    run_and_show(tamis.export, options)
