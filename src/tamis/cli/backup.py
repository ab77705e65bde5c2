"""`tamis backup`"""

from argparse import ArgumentParser

import tamis
from tamis.cli.console import show
from tamis.cli.projects import add_project


def configure(parser: ArgumentParser) -> None:
    add_project(parser)
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the copy")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(project: str, output: str, json: bool = False) -> None:
    """copy a project safely, even while it is in use"""
    show(tamis.backup(project, output), json)
