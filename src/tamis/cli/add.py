"""`tamis add`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import run_modelling
from tamis.cli.options import TABLE
from tamis.cli.projects import add_importing, add_project


def configure(parser: ArgumentParser) -> None:
    add_project(parser)
    add = parser.add_argument
    add("data", metavar="DATA", nargs="*", help=f"{TABLE} or several, one text a line, or a folder")
    add("--json", action="store_true", help="print one JSON object")
    add_importing(parser)


def run(**options: Any) -> None:
    """make a project to label, or add documents and labels to one"""
    run_modelling(tamis.add, options, suggest=False)
