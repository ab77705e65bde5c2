"""The `tamis` command: finding the subcommand, and ending cleanly whatever happens."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import tamis
from tamis.cli.actions import OneValue
from tamis.errors import TamisError, shortened
from tamis.native.threads import restore_interrupt_handler

COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "explain",
    "compare",
    "curve",
    "ablate",
    "tune",
    "audit",
    "distill",
    "add",
    "label",
    "export",
    "backup",
    "simulate",
    "feed",
    "explore",
    "link",
    "prepare",
    "serve",
    "fasttext",
)


class _UsageError(TamisError):
    pass


class _Parser(argparse.ArgumentParser):
    def __init__(self, **how: Any) -> None:
        super().__init__(**how)
        self.register("action", None, OneValue)

    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message}. See {self.prog} --help.")


def parsers(
    names: Sequence[str] = COMMANDS,
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of `tamis` itself, and that of each of these subcommands."""
    top = _Parser(
        prog="tamis",
        description="Sort piles of text from few labels.",
        epilog="Start with: tamis train tickets.csv -o tickets.tamis",
    )
    top.add_argument("--version", action="version", version=f"tamis {tamis.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND")
    for name in names:
        module = import_module(f"tamis.cli.{name}")
        # An option that is not given is not passed on, so each default lives in the library alone.
        parser = commands.add_parser(
            name,
            help=module.run.__doc__,
            description=module.run.__doc__,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        module.configure(parser)
    return top, dict(commands.choices)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        top, commands = parsers([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)
        if not arguments or arguments[0] not in commands:
            top.parse_args(arguments)
            top.print_help()
            return 0
        parser, rest = commands[arguments[0]], arguments[1:]
        if actions := parser.get_default("actions"):
            if not rest or rest[0] not in actions:
                parser.parse_args(rest)
                parser.print_help()
                return 0
            parser, rest = actions[rest[0]], rest[1:]
        options = vars(parser.parse_intermixed_args(rest))
        if isinstance(data := options.get("data"), list):
            # The shell has expanded a pattern.
            options["data"] = list(map(Path, data)) if data[1:] else data[0]
        if "threads" in options:
            # Polars reads its limit when it is imported, which is yet to happen.
            os.environ["POLARS_MAX_THREADS"] = str(options["threads"])
        getattr(tamis, arguments[0])
        restore_interrupt_handler()
        import_module(f"tamis.cli.{arguments[0]}").run(**options)
        sys.stdout.flush()
    except TamisError as error:
        return _failed(str(error), 2 if isinstance(error, _UsageError) else 1)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        return _failed(f"{place}{cause}. Check the path, its permissions and the free space.")
    except MemoryError:
        return _failed("There is not enough memory. Use fewer rows, --preset fast or --memory.")
    except KeyboardInterrupt:
        return _failed("Interrupted. No output file is half-written.", 130)
    return 0


def main() -> NoReturn:
    for name in ("stdout", "stderr"):
        # A stream that the shell has closed is None.
        setattr(sys, name, stream := getattr(sys, name) or open(os.devnull, "w"))  # noqa: PTH123, SIM115
        stream.reconfigure(errors="backslashreplace")
    # Being told to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A short command is mostly imports. Searching their objects for garbage, starting idle BLAS
    # threads and taking the modules apart at the end would add a third to its time.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = run(sys.argv[1:])
    sys.stderr.flush()
    os._exit(status)


def _failed(message: str, status: int = 1) -> int:
    print(f"error: {shortened(message, len(message))}", file=sys.stderr)
    return status
