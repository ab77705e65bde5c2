"""`tamis ablate`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, add_modelling, run_modelling


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_modelling(parser, "score on this file, in place of folds")


def run(**options: Any) -> None:
    """measure the worth of each field and feature option"""
    run_modelling(tamis.ablate, options)
