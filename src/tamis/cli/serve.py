"""`tamis serve`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.options import add_decision, add_listening, add_model, whole


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_model(parser)
    add_listening(parser, 8000, "requests then need the token in TAMIS_TOKEN, or a new one")
    add_decision(parser)
    add("--max-body", metavar="SIZE", help="the largest request; default 10MB")
    add("--max-batch", metavar="N", type=whole(1), help="the most texts in one; default 10,000")


def run(**options: Any) -> None:
    """answer POST /predict with a model, and pick up its file when that is replaced"""
    tamis.serve(**options)
