"""`tamis predict`"""

import sys
from typing import Annotated

import typer

import tamis
from tamis.cli import options
from tamis.cli.console import limit_threads, show, showing_progress
from tamis.cli.options import option


def predict(
    model: options.Model,
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A table, a folder, or - for lines on standard input."),
    ],
    output: Annotated[
        str | None,
        option("OUT", "The table to write. Default: CSV on standard output.", "-o", "--output"),
    ] = None,
    top: Annotated[int | None, option("K", "Add the K likeliest classes.")] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add every class's probability.")
    ] = False,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    min_confidence: Annotated[float, option("P", "Leave less confident predictions blank.")] = 0.0,
    raw: Annotated[
        bool, typer.Option("--raw", help="In CSV, put no apostrophe before formulas.")
    ] = False,
    text: options.Text = None,
    category: options.Category = None,
    url: options.Url = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Label new rows, keeping every row and column."""
    limit_threads(threads)
    output = None if output == "-" else output
    piped = output is None and not as_json
    run = tamis.predict
    with showing_progress(beside_results=piped) as progress:
        result = run(
            model,
            data,
            sys.stdout.buffer if piped else output,
            text=text,
            category=category,
            url=url,
            top=top,
            probabilities=probabilities,
            positive=positive,
            threshold=threshold,
            min_confidence=min_confidence,
            raw=raw,
            sheet=sheet,
            encoding=encoding,
            separator=separator,
            header_row=header_row,
            threads=threads,
            progress=progress,
        )
    show(result, as_json, notes_only=piped)
