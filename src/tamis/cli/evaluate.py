"""`tamis evaluate`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.console import show, show_pictures
from tamis.cli.options import (
    LABELLED_DATA,
    add_decision,
    add_general,
    add_model,
    add_reading,
    add_reporting,
)


def configure(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("data", metavar="DATA", nargs="+", help=LABELLED_DATA)
    add_decision(parser)
    add_reporting(parser)
    add_general(parser)
    add_reading(parser, labelled=True)


def run(json: bool = False, **options: Any) -> None:
    """score a model on labelled rows that it has not seen"""
    show(tamis.evaluate(**options), json)
    show_pictures(options)
