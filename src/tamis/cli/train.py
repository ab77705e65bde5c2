"""`tamis train`"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import tamis
from tamis.cli import options
from tamis.cli.console import limit_threads, show, showing_progress
from tamis.cli.options import option, pairs
from tamis.errors import TamisError


def train(
    data: options.LabelledData,
    output: Annotated[
        str | None, option("MODEL", "Where to save the model.", "-o", "--output")
    ] = None,
    preset: Annotated[str, option("NAME", "balanced (the default) or fast.")] = "balanced",
    test: Annotated[str | None, option("FILE", "Score on this file, not on held-out rows.")] = None,
    no_score: Annotated[bool, typer.Option("--no-score", help="Skip scoring.")] = False,
    text: options.Text = None,
    category: options.Category = None,
    url: options.Url = None,
    label: options.Label = None,
    label_separator: options.LabelSeparator = None,
    positive: options.Positive = None,
    threshold: Annotated[
        str,
        option(
            "P", "A probability, f1, none, or auto (the default): f1 if one of two classes is rare."
        ),
    ] = "auto",
    class_weight: Annotated[
        list[str] | None, option("CLASS=W", "What a class is worth (repeatable), or balanced.")
    ] = None,
    weight: Annotated[str | None, option("COL", "A column of row weights.")] = None,
    ngrams: Annotated[int, option("N", "The longest run of words to use. Default: 2.")] = 2,
    char_ngrams: Annotated[
        str | None, option("A-B", "Character n-grams, such as 2-5, or 0 for none.")
    ] = None,
    values: Annotated[str, option("KIND", "tfidf (the default), count or binary.")] = "tfidf",
    keep_case: Annotated[
        bool, typer.Option("--keep-case", help="Tell upper from lower case.")
    ] = False,
    stem: Annotated[
        str | None, option("LANGUAGE", "Cut words to their stems, such as english.")
    ] = None,
    stop_words: Annotated[
        str | None, option("FILE", "A file of words to ignore, or english.")
    ] = None,
    min_rows: Annotated[int, option("N", "Ignore terms found in fewer rows. Default: 1.")] = 1,
    edges: Annotated[
        bool | None,
        typer.Option(help="Use first and last characters. Default: if texts are short."),
    ] = None,
    feature: Annotated[
        list[str] | None, option("NAME=REGEX", "A feature of your own. Repeatable.")
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    seed: Annotated[int, option("N", "Fixes the folds and the training order. Default: 0.")] = 0,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Fit a model on labelled rows, and say how good it is."""
    limit_threads(threads)
    settings = {
        "preset": preset.lower(),
        "positive": positive,
        "threshold": _threshold(threshold),
        "class_weight": _class_weight(class_weight),
        "ngrams": ngrams,
        "char_ngrams": _char_ngrams(char_ngrams),
        "values": values,
        "keep_case": keep_case,
        "stem": stem,
        "stop_words": _stop_words(stop_words),
        "min_rows": min_rows,
        "edges": edges,
        "features": pairs(feature, "--feature", r"'price=\$\d+'") or None,
        "seed": seed,
        "threads": threads,
    }
    run = tamis.train
    with showing_progress() as progress:
        result = run(
            data,
            output,
            text=text,
            category=category,
            url=url,
            label=label,
            label_separator=label_separator,
            weight=weight,
            test=test,
            score=not no_score,
            sheet=sheet,
            encoding=encoding,
            separator=separator,
            header_row=header_row,
            progress=progress,
            **settings,
        )
    if output is None:
        result.notes.append("The model was not saved. Add -o model.tamis to keep it.")
    show(result, as_json)


def _threshold(given: str) -> Any:
    named = {"auto": "auto", "f1": "f1", "none": None}
    try:
        return named[given.lower()] if given.lower() in named else float(given)
    except ValueError:
        raise TamisError(
            f'--threshold is "{given}". Give a probability, f1, auto or none.'
        ) from None


def _class_weight(given: list[str] | None) -> Any:
    if not given or given == ["balanced"]:
        return given[0] if given else None
    try:
        return {name: float(weight) for name, _, weight in (item.rpartition("=") for item in given)}
    except ValueError:
        raise TamisError(
            "Write --class-weight balanced, or like --class-weight urgent=3."
        ) from None


def _char_ngrams(given: str | None) -> Any:
    if given is None or given == "0":
        return given and 0
    if not (sizes := re.fullmatch(r"(\d+)(?:[-,](\d+))?", given)):
        raise TamisError(f'--char-ngrams is "{given}". Give lengths like 2-5, or 0 for none.')
    return int(sizes[1]), int(sizes[2] or sizes[1])


def _stop_words(given: str | None) -> Any:
    if given in (None, "english"):
        return given
    from tamis.data.source import ReadOptions, Source

    with Source(Path(given), given, ReadOptions()).text() as text:
        return text.read().replace(",", " ").split()
