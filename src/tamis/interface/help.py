"""Help texts for declared options, with the names in the registries filled in.

`tamis --help` uses this module, so it imports no library.
"""

import re
from collections.abc import Iterable
from textwrap import TextWrapper
from typing import get_args

from tamis.options.aliases import HasColumns
from tamis.options.declaration import Option, Options

_DOCSTRING_WIDTH = 96


def _format_names() -> str:
    from tamis.data.formats.registry import READABLE_FORMATS

    return READABLE_FORMATS


def _preset_names(placeholder: str) -> str:
    from tamis.model.presets import REGISTRY, learner_names, preset_names

    presets = {name: REGISTRY[name] for name in preset_names()}
    if placeholder == "early_stopping_learners":
        return _join((name for name, preset in REGISTRY.items() if preset.stops_early), "and")
    if placeholder == "semi_supervised_presets":
        return _join((name for name, preset in presets.items() if preset.uses_unlabelled), "and")
    choices: dict[str, Iterable[str]] = {
        "presets": presets,
        "learners": learner_names(),
        "linear_presets": [name for name, preset in presets.items() if not preset.uses_encoder],
        "project_presets": [name for name, preset in presets.items() if not preset.finetunes],
    }
    return _join(choices[placeholder], "or")


def _join(names: Iterable[str], conjunction: str) -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def describe_option(option: Option) -> str:
    """Return an option's help, with placeholders such as `{presets}` filled in."""

    def fill(match: re.Match[str]) -> str:
        return _format_names() if match[1] == "formats" else _preset_names(match[1])

    return re.sub(r"\{(\w+)\}", fill, option.help)


def describe_flag(option: Option) -> str:
    """Return an option's help as the command line shows it."""
    text = describe_option(option)
    if option.form == "switch" and option.default is True:
        return f"do not {text}"
    if option.form in ("list", "pairs") and option.spellings:
        return f"{text}; repeatable"
    return text


def format_default(option: Option) -> str:
    """Return an option's default as it would be typed, or "" if there is nothing to say."""
    default = option.default
    if isinstance(default, bool) or not isinstance(default, str | int | float):
        return ""
    if option.metavar == "SIZE" and isinstance(default, int):
        return f"{default / 1e6:g}MB"
    return default if isinstance(default, str) else f"{default:g}"


def format_usage(options: type[Options]) -> str:
    """Return the arguments of a command, such as `DATA... [-o MODEL] [options]`."""
    words = []
    for option in options.declared.values():
        if not option.spellings:
            word = f"{option.metavar}..." if option.form == "list" else option.metavar
        elif option.name == "output":
            word = f"-o {option.metavar}"
        else:
            continue
        words.append(word if option.required or option.required_flag else f"[{word}]")
    return " ".join([*words, "[options]"])


def summarise_command(options: type[Options]) -> str:
    """Return the one line that says what a command does, as `tamis --help` lists it."""
    sentence = (options.__doc__ or "").partition("\n")[0].removesuffix(".")
    return sentence[:1].lower() + sentence[1:]


def as_sentence(phrase: str) -> str:
    """Capitalise a phrase of help, unless it starts with a value that users type."""
    first_word = phrase.partition(" ")[0]
    is_value = first_word.endswith(",") or phrase[len(first_word) :].startswith(" (")
    return (phrase if is_value else phrase[:1].upper() + phrase[1:]) + "."


def document_arguments(options: type[Options]) -> str:
    """Return the `Args:` section of a docstring, with an entry for every option."""
    wrapper = TextWrapper(
        _DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
    )
    lines = ["Args:"]
    for name, option in options.declared.items():
        details = _without_links(option.details)
        if option.metavar and HasColumns in get_args(option.type):
            details = f"It can also be a data frame or a list. {details}"
        entry = f"{name}: {as_sentence(describe_option(option))} {details}".rstrip()
        lines += wrapper.wrap(entry) if len(entry) + 4 > _DOCSTRING_WIDTH else [f"    {entry}"]
    return "\n".join(lines)


def _without_links(markdown: str) -> str:
    """Drop the sentences that only point to a guide, and keep the words of other links."""
    text = re.sub(r" ?See \[[^]]*]\([^)]*\)\.", "", markdown)
    return re.sub(r"\[([^]]*)]\([^)]*\)", r"\1", text)
