"""Build a command's argument parser from its declared options."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Mapping
from typing import Any

from tamis.cli.actions import NamedValues, Switch
from tamis.interface.help import describe_flag, format_default, format_usage, summarise_command
from tamis.options.declaration import Option, Options
from tamis.options.values import Parser

# An option that is not given is not passed on, so the library can tell which ones were.
PARSER_SETTINGS: dict[str, Any] = {"argument_default": SUPPRESS, "allow_abbrev": False}


def add_options(parser: ArgumentParser, options: type[Options], *, json: bool = True) -> None:
    """Add every option of a command, under the heading of its group. `json` adds `--json`."""
    parser.usage = f"%(prog)s {format_usage(options)}"
    sections: dict[str, Any] = {"": parser}
    for option in options.declared.values():
        if option.form == "hidden":
            continue
        if option.title not in sections:
            sections[option.title] = parser.add_argument_group(option.title)
        if option.spellings:
            sections[option.title].add_argument(*option.spellings, **_flag_settings(option))
        else:
            parser.add_argument(option.name, **_positional_settings(option))
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_subcommands(
    parser: ArgumentParser, summaries: Mapping[str, str]
) -> dict[str, ArgumentParser]:
    """Add a parser for each subcommand. The command's `run` gets the chosen name as `action`."""
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, text in summaries.items():
        subparser = subparsers.add_parser(name, help=text, description=text, **PARSER_SETTINGS)
        subparser.set_defaults(action=name)
    parser.set_defaults(actions=subparsers.choices)
    return dict(subparsers.choices)


def add_declared_subcommands(parser: ArgumentParser, commands: Mapping[str, type[Options]]) -> None:
    """Add subcommands whose options are declared."""
    summaries = {name: summarise_command(options) for name, options in commands.items()}
    for name, subparser in add_subcommands(parser, summaries).items():
        add_options(subparser, commands[name])


def _help(option: Option) -> str:
    default = format_default(option)
    text = describe_flag(option) + (f"; default {default}" if default else "")
    return text.replace("%", "%%")


def _positional_settings(option: Option) -> dict[str, Any]:
    count: str | None
    if option.form == "list":
        count = "+" if option.required else "*"
    else:
        count = None if option.required else "?"
    return {"metavar": option.metavar, "nargs": count, "help": _help(option)}


def _flag_settings(option: Option) -> dict[str, Any]:
    settings: dict[str, Any] = {"dest": option.name, "help": _help(option)}
    if option.form == "switch":
        return settings | {"action": "store_false" if option.default else "store_true"}
    if option.form == "negatable":
        return settings | {"action": Switch}
    settings["metavar"] = option.metavar
    if option.form == "list":
        return settings | {"action": "append"}
    if option.form == "pairs":
        return settings | {"action": NamedValues, "type": _name_and_value}
    if option.parse is not None:
        settings["type"] = _as_argument_type(option.parse)
    return settings | {"required": option.required or option.required_flag}


def _as_argument_type(parse: Parser) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(f'"{text}" is not {error}') from None

    return convert


def _name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f'"{text}" is not of the form NAME=VALUE')
    return name, value
