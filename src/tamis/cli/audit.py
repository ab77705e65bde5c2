"""`tamis audit`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, add_modelling, run_modelling


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help="the table to write, the likeliest wrong first")
    add("--raw", action="store_true", help="in CSV, put no apostrophe before formulas")
    add_modelling(parser, "audit this file, by a model of DATA", splits=False)


def run(**options: Any) -> None:
    """find labels that are likely to be wrong"""
    run_modelling(tamis.audit, options, "Add -o audit.xlsx to get every row.", suggest=False)
