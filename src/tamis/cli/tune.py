"""`tamis tune`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, add_modelling, run_modelling
from tamis.cli.options import named_value


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL", help="where to save the best model")
    add(
        "--grid",
        metavar="NAME=A,B",
        type=named_value,
        action="append",
        help="a setting and its values; repeatable",
    )
    add("--bundle", action="store_true", help="put the encoder inside the model file")
    add("--budget", metavar="SECONDS", type=float, help="search for this long, with Optuna")
    add("--test", metavar="FILE", help="report the score on this file, not on a fifth of the rows")
    add_modelling(parser, "search on this file, in place of folds")


def run(**options: Any) -> None:
    """search for the best settings, and save that model"""
    grid: dict[str, str] = {}
    for name, values in options.pop("grid", ()):
        grid[name] = f"{grid.get(name, '')},{values}"
    unsaved = "The model was not saved. Add -o model.tamis to keep it."
    run_modelling(tamis.tune, options | {"grid": grid}, unsaved)
