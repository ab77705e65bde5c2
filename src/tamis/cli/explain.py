"""`tamis explain`"""

from typing import Annotated

import typer

import tamis
from tamis.cli import options
from tamis.cli.console import limit_threads, show
from tamis.cli.options import option, pairs


def explain(
    model: options.Model,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A text to explain.")] = None,
    field: Annotated[
        list[str] | None, option("COL=VALUE", "One field of the row to explain. Repeatable.")
    ] = None,
    label: Annotated[str | None, option("CLASS", "The class to explain.", "--class")] = None,
    top: Annotated[int, option("K", "How many terms to list. Default: 10.")] = 10,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show the words behind each class, or behind one prediction."""
    limit_threads(threads)
    fields = pairs(field, "--field", "author=ada")
    classifier = tamis.load(model)
    if text is not None:
        fields = {f.column: text for f in classifier.fields_ if f.kind == "text"} | fields
    show(tamis.explain(classifier, fields or text, label=label, top=top), as_json)
