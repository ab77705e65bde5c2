"""`tamis predict`"""

import sys
from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.console import show, showing_progress
from tamis.cli.options import (
    TABLE,
    add_decision,
    add_general,
    add_model,
    add_ray,
    add_reading,
    whole,
)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_model(parser)
    add(
        "data",
        metavar="DATA",
        nargs="+",
        help=f"{TABLE}, shards, a text file, a folder, or - for a pipe",
    )
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a table, or a folder for shards; default: CSV on stdout",
    )
    add("--top", metavar="K", type=whole(1), help="add the K likeliest classes")
    add("--probabilities", action="store_true", help="add the probability of every class")
    add_decision(parser)
    add("--min-confidence", metavar="P", type=float, help="leave less confident predictions blank")
    add("--keep", metavar="CLASS", action="append", help="write only its rows; repeatable")
    add_ray(parser)
    add("--raw", action="store_true", help="in CSV, put no apostrophe before formulas")
    add_general(parser)
    add_reading(parser, labelled=False)


def run(output: str = "-", json: bool = False, **options: Any) -> None:
    """label new rows, keeping every row and column"""
    piped = output == "-" and not json
    target = sys.stdout.buffer if piped else None if output == "-" else output
    with showing_progress(beside_results=piped) as progress:
        result = tamis.predict(output=target, **options, progress=progress)
    show(result, json, notes_only=piped)
