"""The options of every command that trains models, and running such a command."""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tamis.cli.actions import NamedValues, Switch
from tamis.cli.console import show, show_pictures, showing_progress
from tamis.cli.options import (
    ENCODER,
    LABELLED_DATA,
    add_general,
    add_ray,
    add_reading,
    add_reporting,
    named_value,
    typed,
    whole,
)
from tamis.errors import TamisError
from tamis.model.presets import learner_names
from tamis.options.values import FEATURES, LEARNING, REWRITING, Option, threshold


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="+", help=LABELLED_DATA)


def add_modelling(
    parser: ArgumentParser, dev: str, *, splits: bool = True, own_values: bool = False
) -> None:
    """`dev` says what a dev file is for. With `own_values`, --values means something else."""
    add = parser.add_argument
    add(
        "--preset",
        metavar="NAME",
        type=str.lower,
        help="balanced (the default), fast, semantic or finetune",
    )
    add("--learner", metavar="NAME", help=f"in place of a preset: {', '.join(learner_names())}")
    add("--unlabelled", metavar="FILE", help="texts with no label, for balanced and semantic")
    add("--seed", metavar="N", type=whole(0), help="fixes folds and training order; default 0")
    add_ray(parser)
    add_reporting(parser)
    add_general(parser)
    add_reading(parser, labelled=True)

    add = parser.add_argument_group("splits").add_argument
    add("--dev", metavar="FILE", help=dev)
    add("--group", metavar="COL", help="keep rows with the same value on one side of each split")
    add("--folds", metavar="K", type=whole(2), help="the number of folds; usually 5")
    if splits:
        add("--repeats", metavar="N", type=whole(1), help="deal the splits N times over")
        add("--holdout", metavar="SHARE", type=float, help="one split, such as 0.2, and no folds")
        add(
            "--no-stratify", dest="stratify", action="store_false", help="ignore classes in dealing"
        )
        add("--time", metavar="COL", help="score later rows by models of earlier ones")
        add("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates like 01/02/2024")

    add = parser.add_argument_group("rare classes and weights").add_argument
    add("--positive", metavar="CLASS", help="the class of interest; of two, the rarer by default")
    add(
        "--threshold",
        metavar="P",
        type=typed(threshold),
        help="the probability from which to answer the positive class: a number, f1, recall=0.9, "
        "precision=0.9, none, or auto (the default), which is f1 when one of two classes is rare",
    )
    add(
        "--class-weight",
        metavar="CLASS=W",
        action="append",
        help="what a right answer on a class is worth (repeatable), or balanced",
    )
    add("--weight", metavar="COL", help="a column of row weights")

    add = parser.add_argument_group("the semantic and finetune presets").add_argument
    add("--encoder", metavar="NAME", help=ENCODER)
    add(
        "--describe",
        dest="descriptions",
        metavar="CLASS=TEXT",
        type=named_value,
        action=NamedValues,
        help="what a class means; repeatable",
    )

    add_table(parser.add_argument_group("settings of learners").add_argument, LEARNING)
    add_table(parser.add_argument_group("rewriting the texts").add_argument, REWRITING)
    add = parser.add_argument_group("features").add_argument
    add_table(
        add, {"term_values" if own_values and n == "values" else n: o for n, o in FEATURES.items()}
    )
    add(
        "--feature",
        dest="features",
        metavar="NAME=REGEX",
        type=named_value,
        action=NamedValues,
        help="a feature of your own; repeatable",
    )


def run_modelling(
    function: Callable[..., Any],
    options: dict[str, Any],
    unsaved: str = "",
    *,
    suggest: bool = True,
) -> None:
    """`unsaved` is the note for when the command has an output, and none was named."""
    json = options.pop("json", False)
    parsers: dict[str, Any] = {
        "class_weight": _weights,
        "stop_words": _words,
    }
    options |= {name: parse(options[name]) for name, parse in parsers.items() if name in options}
    with showing_progress() as progress:
        result = function(**options, progress=progress)
    if unsaved and "output" not in options:
        result.notes.append(unsaved)
    show(result, json)
    show_pictures(options, suggest=suggest and not json)


def add_table(add: Callable[..., object], table: Mapping[str, Option]) -> None:
    for name, option in table.items():
        flag = "--" + name.replace("_", "-")
        if option.metavar:
            add(flag, metavar=option.metavar, type=typed(option.parse), help=option.help)
        else:
            add(flag, action=Switch, help=option.help)


def _weights(given: list[str]) -> str | dict[str, float]:
    if given == ["balanced"]:
        return "balanced"
    try:
        pairs = [(name, float(w)) for name, _, w in (item.rpartition("=") for item in given)]
    except ValueError:
        raise TamisError(
            "The class weights are not understood. Write --class-weight urgent=3, or balanced."
        ) from None
    if len(dict(pairs)) < len(set(pairs)):
        raise TamisError("--class-weight gives one class two weights. Give one.")
    return dict(pairs)


def _words(given: str | None) -> str | list[str] | None:
    """A bare word names a language, unless a file has that name."""
    if given is None or given == "english" or (given.isalpha() and not Path(given).is_file()):
        return given
    from tamis.data.formats.lines import read_words

    return read_words(given)
