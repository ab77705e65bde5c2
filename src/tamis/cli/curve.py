"""`tamis curve`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, add_modelling, run_modelling


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument
    add("--vary", metavar="NAME", help="size (the default), or a setting such as l2 or batch_size")
    add("--values", metavar="A,B", help="the values to try; sizes may be rows, 25%% or all")
    add_modelling(parser, "score on this file, in place of folds", own_values=True)


def run(**options: Any) -> None:
    """draw train and test scores against training size or a setting"""
    shown = any(name in options for name in ("report", "charts", "json"))
    run_modelling(tamis.curve, options | {"history": shown})
