"""Arguments and options that several subcommands share."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from tamis.data.formats.registry import READABLE_FORMATS
from tamis.options import values

ENCODER = "minilm, multilingual, large, a hub name or a folder; by default the language decides"
TABLE = f"a table ({READABLE_FORMATS})"
LABELLED_DATA = f"{TABLE} with labels, shards, a project, or a folder per class"


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file saved by tamis train")
    parser.add_argument(
        "--encoder", metavar="FOLDER", help="where a semantic model's encoder is now"
    )


def add_actions(parser: ArgumentParser, actions: dict[str, str]) -> dict[str, ArgumentParser]:
    """For a command with commands of its own, given what each does. `run` gets it as `action`."""
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, text in actions.items():
        how: dict[str, Any] = {"argument_default": SUPPRESS, "allow_abbrev": False}
        commands.add_parser(name, help=text, description=text, **how).set_defaults(action=name)
    parser.set_defaults(actions=commands.choices)
    return dict(commands.choices)


def add_listening(parser: ArgumentParser, port: int, beyond: str) -> None:
    add = parser.add_argument
    add("--port", metavar="N", type=typed(values.whole(0, 65_535)), help=f"default {port}")
    add("--host", metavar="ADDRESS", help=f"listen beyond this machine; {beyond}")
    add("--threads", metavar="N", type=whole(1), help="the most cores to use")


def add_ray(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="run on this Ray cluster, or on a local one"
    )


def add_decision(parser: ArgumentParser) -> None:
    parser.add_argument("--positive", metavar="CLASS", help="the class of interest")
    parser.add_argument(
        "--threshold",
        metavar="P",
        type=float,
        help="answer the positive class (multi-label: any class) from this probability",
    )


def add_reading(parser: ArgumentParser, *, labelled: bool) -> None:
    add = parser.add_argument_group("columns (found by themselves unless given)").add_argument
    add("--text", metavar="COL", action="append", help="a column of text; repeatable")
    add("--category", metavar="COL", action="append", help="a column of categories; repeatable")
    add("--url", metavar="COL", action="append", help="a column of URLs; repeatable")
    if labelled:
        add(
            "--label",
            metavar="COL",
            action="append",
            help="the column of labels; for a column per class, repeat it or give FIRST:LAST",
        )
        add("--label-separator", metavar="SEP", help="what parts labels in a cell, or none")
        add("--label-depth", metavar="N", type=whole(1), help="cut labels like a > b to N levels")
    add_layout(parser)


def add_texts(parser: ArgumentParser, output: str) -> None:
    """For a command that reads a table for its texts alone, and writes another."""
    add = parser.add_argument
    add(
        "data",
        metavar="DATA",
        nargs="+",
        help=f"{TABLE}, shards, a project, a text file or a folder",
    )
    add("-o", "--output", metavar="OUT", help=output)
    add("--text", metavar="COL", action="append", help="a column of text; repeatable")
    add("--raw", action="store_true", help="in CSV, put no apostrophe before formulas")
    add_layout(parser)


def add_embedding(parser: ArgumentParser, fast: str) -> None:
    add = parser.add_argument
    add("--preset", metavar="NAME", help=f"semantic (the default), or fast: {fast}, no download")
    add_ray(parser)
    add("--encoder", metavar="NAME", help=ENCODER)


def add_layout(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("file layout (found by itself unless given)").add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the list of rows in JSON")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1250")
    add("--separator", metavar="CHAR", help="the character between columns, or tab")
    add("--header-row", metavar="N", type=whole(0), help="the row of column names; 0 for none")


def add_general(parser: ArgumentParser) -> None:
    parser.add_argument("--threads", metavar="N", type=whole(1), help="the most cores to use")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_reporting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--metric",
        metavar="NAME",
        help="accuracy, f1, macro_f1, micro_f1, precision, recall, auc, average_precision, "
        "log_loss, ece, top_K or caught_N",
    )
    add_pictures(parser)


def add_pictures(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--report", metavar="FILE", help="write an HTML report with charts")
    add("--charts", metavar="FOLDER", help="write each chart as PNG and SVG")


def typed(parse: values.Parser) -> Callable[[str], Any]:
    def convert(given: str) -> Any:
        try:
            return parse(given)
        except ValueError as error:
            raise ArgumentTypeError(f'"{given}" is not {error}') from None

    return convert


def whole(least: int) -> Callable[[str], Any]:
    return typed(values.whole(least))


def named_value(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f'"{given}" is not of the form NAME=VALUE')
    return name, value
