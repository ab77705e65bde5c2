"""`tamis export`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import run_modelling
from tamis.cli.options import add_general
from tamis.cli.projects import add_project


def configure(parser: ArgumentParser) -> None:
    add_project(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", required=True, help="a table, or a .ris file")
    add("--sort", action="store_true", help="group rows by class, the surest first")
    add("--no-predictions", dest="predictions", action="store_false", help="train no model")
    add("--judgements", action="store_true", help="write who said what and when, not the rows")
    add("--raw", action="store_true", help="do not guard cells that look like formulas")
    add_general(parser)


def run(**options: Any) -> None:
    """write a project's rows with their labels and predictions"""
    run_modelling(tamis.export, options, suggest=False)
