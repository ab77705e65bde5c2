"""Arguments and options that several subcommands share."""

from typing import Annotated, Any

import typer

from tamis.errors import TamisError


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Model = Annotated[str, typer.Argument(metavar="MODEL", help="A file saved by tamis train.")]
LabelledData = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A labelled table, fastText file or folder of classes."),
]
Text = Annotated[list[str] | None, option("COL", "A column of text. Repeatable.")]
Category = Annotated[list[str] | None, option("COL", "A column of categories. Repeatable.")]
Url = Annotated[list[str] | None, option("COL", "A column of URLs. Repeatable.", "--url")]
Label = Annotated[str | None, option("COL", "The column of labels.")]
LabelSeparator = Annotated[str | None, option("SEP", "What parts several labels in one cell.")]
Positive = Annotated[str | None, option("CLASS", "The class of interest.")]
Threshold = Annotated[
    float | None, option("P", "Answer the positive class (multi-label: any) from this probability.")
]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, option("NAME", "The file's encoding, if not the one detected.")]
Separator = Annotated[str | None, option("CHAR", "The column separator, if not the one detected.")]
HeaderRow = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, help="The row of column names; 0 if there is none."),
]
Threads = Annotated[int | None, typer.Option(metavar="N", min=1, help="The most cores to use.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def pairs(items: list[str] | None, name: str, example: str) -> dict[str, str]:
    """Read a repeatable NAME=VALUE option."""
    for item in items or ():
        if "=" not in item[1:]:
            raise TamisError(f'{name} "{item}" is not understood. Write it like {name} {example}.')
    return dict(item.split("=", 1) for item in items or ())
