"""`tamis distill`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import run_modelling
from tamis.cli.options import TABLE, add_general, add_model, add_reading, whole


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_model(parser)
    add(
        "data",
        metavar="UNLABELLED",
        nargs="+",
        help=f"{TABLE}, shards, a text file or a folder of texts to learn from",
    )
    add("-o", "--output", metavar="MODEL", help="where to save the student")
    add("--preset", metavar="NAME", type=str.lower, help="balanced (the default) or fast")
    add("--seed", metavar="N", type=whole(0), help="fixes folds and training order; default 0")
    add_general(parser)
    add_reading(parser, labelled=False)


def run(**options: Any) -> None:
    """train a fast student on a slow model's answers"""
    unsaved = "The student was not saved. Add -o student.tamis to keep it."
    run_modelling(tamis.distill, options, unsaved, suggest=False)
