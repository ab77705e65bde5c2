"""`tamis simulate`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, run_modelling
from tamis.cli.options import add_general, add_pictures, add_reading, whole
from tamis.cli.projects import add_settings


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help="where to write the rows, in the order of reading")
    add("--budget", metavar="N", type=whole(2), help="rows to read; all for find, 1000 for teach")
    add("--every", metavar="N", type=whole(1), help="labels to a retraining; 1, or 10 for teach")
    add("--test", metavar="FILE", help="for teach: score on this file, not on a fifth of the rows")
    add("--raw", action="store_true", help="do not guard cells that look like formulas")
    add_pictures(parser)
    add_general(parser)
    add_settings(parser, but=("overlap", "multi_label"))
    add_reading(parser, labelled=True)


def run(**options: Any) -> None:
    """replay labelling on labelled rows, to see how much reading it saves"""
    run_modelling(tamis.simulate, options)
