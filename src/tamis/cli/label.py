"""`tamis label`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.console import showing_progress
from tamis.cli.options import add_listening
from tamis.cli.projects import add_importing


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "project", metavar="PROJECT", nargs="?", help="a project or a file to import; or upload one"
    )
    add_listening(parser, 8642, "each person gets a link")
    add("--name", metavar="NAME", help="who you are; your user name by default")
    add("--people", metavar="A,B", help="with --host, print a new link for each")
    add("--no-browser", dest="browser", action="store_false", help="do not open a browser")
    add_importing(parser)


def run(**options: Any) -> None:
    """label documents in the browser, while a model learns what to show next"""
    tamis.label(**options, importing=showing_progress)
