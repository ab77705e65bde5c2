"""The options of the commands that set a project up."""

from argparse import ArgumentParser
from collections.abc import Iterable

from tamis.cli.modelling import add_table
from tamis.cli.options import add_reading
from tamis.project.settings import OPTIONS


def add_project(parser: ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT", help="a project file, like pile.tamis.db")


def add_settings(parser: ArgumentParser, but: Iterable[str] = ()) -> None:
    add = parser.add_argument_group("what to label next, and when to stop").add_argument
    add("--positive", metavar="CLASS", help="the class to find")
    add_table(add, {name: option for name, option in OPTIONS.items() if name not in but})


def add_importing(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--classes", metavar="A,B", help="the classes to label with")
    add("--positives", metavar="FILE", help="known positives: texts, titles, DOIs or URLs")
    add("--no-labels", dest="labels", action="store_false", help="do not import the file's labels")
    add_settings(parser)
    add_reading(parser, labelled=True)
