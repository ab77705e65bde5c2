"""`tamis explain`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.actions import NamedValues
from tamis.cli.console import show
from tamis.cli.options import add_general, add_model, named_value, whole


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_model(parser)
    add("text", metavar="TEXT", nargs="?", default=None, help="a text whose prediction to explain")
    add(
        "--field",
        dest="fields",
        metavar="COL=VALUE",
        type=named_value,
        action=NamedValues,
        help="one column of the row to explain; repeatable",
    )
    add("--class", dest="label", metavar="CLASS", help="the class to explain")
    add("--top", metavar="K", type=whole(1), help="how many terms to list; default 10")
    add_general(parser)


def run(threads: int = 1, json: bool = False, **options: Any) -> None:
    """show the words behind each class, or behind one prediction"""
    show(tamis.explain(**options), json)
