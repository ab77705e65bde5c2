"""`tamis train`"""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any

import tamis
from tamis.cli.console import show, showing_progress
from tamis.cli.options import LABELLED_DATA, add_general, add_reading, named_value, whole
from tamis.errors import TamisError


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=LABELLED_DATA)
    add("-o", "--output", metavar="MODEL", help="where to save the model")
    add("--preset", metavar="NAME", type=str.lower, help="balanced (the default) or fast")
    add("--test", metavar="FILE", help="score on this file, not on held-out rows")
    add("--no-score", dest="score", action="store_false", help="skip scoring")
    add("--seed", metavar="N", type=whole(0), help="fixes folds and training order; default 0")
    add_general(parser)
    add_reading(parser, labelled=True)

    add = parser.add_argument_group("rare classes and weights").add_argument
    add("--positive", metavar="CLASS", help="the class of interest; of two, the rarer by default")
    add(
        "--threshold",
        metavar="P",
        type=_threshold,
        help="the probability from which to answer the positive class: a number, f1, none, or "
        "auto (the default), which is f1 when one of two classes is rare",
    )
    add(
        "--class-weight",
        metavar="CLASS=W",
        action="append",
        help="what a right answer on a class is worth (repeatable), or balanced",
    )
    add("--weight", metavar="COL", help="a column of row weights")

    add = parser.add_argument_group("features").add_argument
    add("--ngrams", metavar="N", type=whole(1), help="the longest run of words; default 2")
    add("--char-ngrams", metavar="A-B", type=_lengths, help="such as 2-5, or 0 for none")
    add("--values", metavar="KIND", type=str.lower, help="tfidf (the default), count or binary")
    add("--keep-case", action="store_true", help="tell upper from lower case")
    add("--stem", metavar="LANGUAGE", help="cut words to their stems, such as english")
    add("--stop-words", metavar="FILE", help="a file of words to ignore, or english")
    add("--min-rows", metavar="N", type=whole(1), help="ignore terms found in fewer rows")
    add(
        "--edges",
        action=BooleanOptionalAction,
        help="use each text's first and last characters; by default, when texts are short",
    )
    add(
        "--feature",
        dest="features",
        metavar="NAME=REGEX",
        type=named_value,
        action="append",
        help="a feature of your own; repeatable",
    )


def run(json: bool = False, **options: Any) -> None:
    """fit a model on labelled rows, and say how good it is"""
    parsers: dict[str, Any] = {"features": dict, "class_weight": _weights, "stop_words": _words}
    options |= {name: parse(options[name]) for name, parse in parsers.items() if name in options}
    with showing_progress() as progress:
        result = tamis.train(**options, progress=progress)
    if "output" not in options:
        result.notes.append("The model was not saved. Add -o model.tamis to keep it.")
    show(result, json)


def _threshold(given: str) -> str | float | None:
    named = {"auto": "auto", "f1": "f1", "none": None}
    try:
        return named[given.lower()] if given.lower() in named else float(given)
    except ValueError:
        raise ArgumentTypeError(f'"{given}" is not a probability, f1, auto or none') from None


def _lengths(given: str) -> tuple[int, int] | int:
    if not (sizes := re.fullmatch(r"(\d+)(?:[-,](\d+))?", given)):
        raise ArgumentTypeError(f'"{given}" is not a range of lengths such as 2-5')
    return 0 if given == "0" else (int(sizes[1]), int(sizes[2] or sizes[1]))


def _weights(given: list[str]) -> str | dict[str, float]:
    if given == ["balanced"]:
        return "balanced"
    try:
        return {name: float(weight) for name, _, weight in (item.rpartition("=") for item in given)}
    except ValueError:
        raise TamisError(
            "The class weights are not understood. Write --class-weight urgent=3, or balanced."
        ) from None


def _words(given: str) -> str | list[str]:
    if given == "english":
        return given
    from tamis.data.lines import read_words

    return read_words(given)
