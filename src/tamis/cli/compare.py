"""`tamis compare`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, add_modelling, run_modelling


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument(
        "--learners",
        metavar="A,B",
        help="learners and presets, or all; default: all that are quick",
    )
    add_modelling(parser, "score on this file, in place of folds")


def run(**options: Any) -> None:
    """score learners side by side on the same folds"""
    run_modelling(tamis.compare, options)
