"""The `tamis` command, and how it ends when something is wrong."""

import os
import sys
from typing import Annotated, NoReturn

import typer

import tamis
from tamis.cli.evaluate import evaluate
from tamis.cli.explain import explain
from tamis.cli.predict import predict
from tamis.cli.train import train
from tamis.errors import TamisError, shortened

# Plain help: Rich would take longer to import than all the rest of `tamis --help`.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (train, predict, evaluate, explain):
    app.command()(command)


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Sort piles of text from few labels. Start with: tamis train DATA -o MODEL"""
    if context.invoked_subcommand is None:
        print(f"tamis {tamis.__version__}" if version else context.get_help())


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = app(prog_name="tamis", standalone_mode=False)
        sys.stdout.flush()
    except TamisError as error:
        _fail(str(error))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "tamis")
        _fail(f"{error.format_message().rstrip('.')}. See {command} --help.", status=2)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(
            f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
        )
    except MemoryError:
        _fail("There is not enough memory. Use fewer rows, or --preset fast.")
    sys.exit(status)


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"error: {shortened(message, len(message))}", file=sys.stderr)
    sys.exit(status)
