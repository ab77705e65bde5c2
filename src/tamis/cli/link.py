"""`tamis link`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import run_modelling
from tamis.cli.options import add_embedding, add_general, add_texts, whole


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_texts(parser, "the table of links to write")
    add("targets", metavar="TARGETS", help="what to link to, such as policies or answers")
    add("--top", metavar="K", type=whole(1), help="targets for each document; default 1")
    add("--threshold", metavar="SCORE", type=float, help="under this, from 0 to 1, is no match")
    add("--target-text", metavar="COL", action="append", help="the targets' text; repeatable")
    add("--target-sheet", metavar="NAME", help="the targets' sheet of a workbook")
    add("--rerank", action="store_true", help="have a cross-encoder reorder the best ten")
    add("--reranker", metavar="NAME", help="another cross-encoder: a name on the hub, or a folder")
    add_embedding(parser, "BM25 alone")
    add_general(parser)


def run(**options: Any) -> None:
    """give each document its closest targets"""
    run_modelling(tamis.link, options, "Add -o links.csv to get the links.", suggest=False)
