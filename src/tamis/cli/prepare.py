"""`tamis prepare`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_table, run_modelling
from tamis.cli.options import add_general, add_texts, whole
from tamis.options.values import REWRITING


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_texts(parser, "the table to write")
    add("--fetch", metavar="COL", help="add the text of the page behind each URL in this column")
    add("--allow-private", action="store_true", help="also fetch from private networks")
    add("--dedupe", action="store_true", help="drop exact and near duplicates")
    add("--similarity", metavar="X", type=float, help="from 0.6 to 1 (exact); default 0.7")
    add("--dropped", metavar="FILE", help="a table of the duplicates that were dropped")
    add("--label", metavar="COL", help="duplicates whose labels differ in this column are kept")
    add_table(add, REWRITING)
    add("--seed", metavar="N", type=whole(0), help="fixes the copies; default 0")
    add_general(parser)


def run(**options: Any) -> None:
    """rewrite a table: fetch pages, drop duplicates, resolve pronouns, add copies"""
    run_modelling(tamis.prepare, options, "Nothing was saved. Add -o prepared.csv.", suggest=False)
