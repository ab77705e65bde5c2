"""Write docs/reference/commands.md and python.md from the declared options and the docstrings.

Usage: python tools/reference.py

Run it after changing an option, a public function or a result. A test fails until you do.
"""

import ast
import dataclasses
import inspect
import re
import textwrap
import typing
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tamis
from tamis.cli import feed as feed_command
from tamis.cli.main import COMMANDS
from tamis.data.formats.registry import READABLE_FORMATS
from tamis.evaluation import intervals
from tamis.interface.help import (
    as_sentence,
    describe_flag,
    describe_option,
    format_default,
    format_usage,
)
from tamis.options import aliases
from tamis.options.declaration import Option
from tamis.options.model import ModelOptions
from tamis.progress import Progress
from tamis.results.experiment import ExperimentResult
from tamis.results.scored import ScoredResult

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
WIDTH = 100
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
GENERATED = "<!-- Written by tools/reference.py. Edit the source, not this page. -->"

COMMANDS_INTRODUCTION = """\
`tamis --version` prints the version, and `tamis COMMAND --help` a command's options. Each
command is also a [Python function](python.md). `DATA...` may be several
[shards](file-formats.md#shards).

Results go to standard output, and notes and progress to standard error. With `--json`, a
command prints its result as one JSON object; `label`, `serve` and `fasttext` have no such
option. An error is one line. The exit status is 1 for bad input, 2 for a bad command line and
130 after an interrupt.

An option is either used or refused. It is an error to give two different values to an option
that takes one, or to change an option that has no effect on the format, learner or mode, such as
`--sheet` on CSV or `--folds` with `--no-score`."""

FASTTEXT_SECTION = """\
## fasttext

    tamis fasttext supervised|quantize -input FILE -output NAME
    tamis fasttext test|test-label|predict|predict-prob MODEL FILE [K] [THRESHOLD]

These take [fastText's arguments](../guides/fasttext.md). Beyond those, `--preset NAME` is `fast` by
default, and `--max-size SIZE` works as in `train`."""

PYTHON_INTRODUCTION = """\
Every [command](commands.md) is a function of the same name, whose keywords are the command's
options with underscores. `--no-score` is `score=False`, and likewise for each option that
starts with `--no-`. `help(tamis.train)` lists a function's keywords, and type checkers know
them. For an introduction, see the [Python guide](../guides/python.md).

Bad input raises `tamis.TamisError`, a `ValueError` whose message gives the cause and the
remedy. So does a misspelt keyword, a value of the wrong type, or an option that would have no
effect. An option's default is never refused, and `None` means the default wherever it has no
meaning of its own. NumPy's numbers and arrays are accepted wherever Python's numbers and lists
are."""

# Longer aliases come first, since they contain shorter ones.
TYPE_ALIASES = {
    "Data": (aliases.Data, aliases),
    "CustomFeatures": (aliases.CustomFeatures, aliases),
    "ModelSource": (aliases.ModelSource, aliases),
    "FilePath": (aliases.FilePath, aliases),
    "Interval": (intervals.Interval, intervals),
    "Label": (aliases.Label, aliases),
    "Progress": (Progress, tamis.progress),
}

Function = Callable[..., Any]


def command_functions() -> dict[str, Function]:
    """Return the function behind each command, by the command's name, such as "feed add"."""
    functions = {}
    for name in COMMANDS:
        if name == "feed":
            functions |= {
                f"feed {sub}": getattr(tamis.feed, sub) for sub in feed_command.SUBCOMMANDS
            }
        elif name != "fasttext":
            functions[name] = getattr(tamis, name)
    return functions


def public_functions() -> dict[str, Function]:
    """Return every public function, by its name after `tamis.`."""
    functions = {name.replace(" ", "."): item for name, item in command_functions().items()}
    return functions | {"load": tamis.load, "embed": tamis.embed}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a Markdown table, or nothing if it has no rows. An empty column is left out."""
    body = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    if not body:
        return ""
    kept = [index for index in range(len(header)) if any(row[index] for row in body)]
    lines = [header, ["---"] * len(header), *body]
    return "\n".join(f"| {' | '.join(line[index] for index in kept)} |" for line in lines)


def wrap(text: str) -> str:
    """Fill a paragraph, without breaking a line inside a link."""
    text = re.sub(r"\[[^]]*]", lambda link: link[0].replace(" ", NO_BREAK_SPACE), text)
    text = textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)
    return text.replace(NO_BREAK_SPACE, " ")


def page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def anchor(heading: str) -> str:
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def without_arguments(docstring: str | None) -> str:
    return re.split(r"\n(?:Args|Attributes):", inspect.cleandoc(docstring or ""))[0].strip()


def with_flags(text: str, function: Any) -> str:
    """Spell the keywords that a docstring mentions as the command line does."""
    for name, option in function.options.declared.items():
        text = text.replace(code(name), code((option.spellings or [option.metavar])[-1]))
    return text


def meaning(phrase: str, option: Option) -> str:
    """Join an option's help and details. Their links are relative to docs/."""
    details = re.sub(r"\]\((?=guides/)", "](../", option.details).replace("](reference/", "](")
    phrase = re.sub(r"(?<![\w`])--[a-z-]+", lambda flag: code(flag[0]), phrase)
    phrase = phrase.replace(f"({READABLE_FORMATS})", "(in [any format](file-formats.md#reading))")
    return f"{as_sentence(phrase)} {details}".strip()


class SharedOptions:
    """The options that several functions take with the same meaning, by their group's title."""

    def __init__(self, functions: Iterable[Function], *, with_hidden: bool) -> None:
        self.with_hidden = with_hidden
        uses = Counter(option for function in functions for option in self.options_of(function))
        self.groups: dict[str, dict[str, Option]] = {}
        for option, count in uses.items():
            if option.title and count > 1:
                group = self.groups.setdefault(self.heading(option), {})
                # Where some functions restate an option, the commonest form is the shared one.
                if count > uses[group.get(option.name, option)] or option.name not in group:
                    group[option.name] = option

    def options_of(self, function: Any) -> list[Option]:
        declared = function.options.declared.values()
        return [option for option in declared if self.with_hidden or option.form != "hidden"]

    @staticmethod
    def heading(option: Option) -> str:
        return option.title.partition(" (")[0].capitalize()

    def is_shared(self, option: Option) -> bool:
        return self.groups.get(self.heading(option), {}).get(option.name) is option

    def own(self, function: Function) -> list[Option]:
        """Return the options that must be described with the function itself."""
        return [option for option in self.options_of(function) if not self.is_shared(option)]

    def links(self, options: Sequence[Option], spell: Callable[[Option], str]) -> str:
        """Link to each group that has some of `options`, and name those unless it is all."""
        names = {option.name for option in options}
        links = []
        for heading, group in self.groups.items():
            taken = [option for option in group.values() if option in options]
            if taken:
                listed = ", ".join(code(spell(option)) for option in taken)
                suffix = "" if names >= group.keys() else f" ({listed})"
                links.append(f"[{heading.lower()}](#{anchor(heading)}){suffix}")
        return ", ".join(links)


def flag_row(option: Option) -> list[str]:
    flags = list(option.spellings) or [option.metavar]
    if option.form == "negatable":
        flags.append(flags[0].replace("--", "--no-", 1))
    elif option.spellings and option.metavar:
        flags[-1] += f" {option.metavar}"
    spelling = ", ".join(map(code, flags))
    return [spelling, code(format_default(option)), meaning(describe_flag(option), option)]


def flags_table(options: Iterable[Option]) -> str:
    return table(("option", "default", "meaning"), map(flag_row, options))


def result_type(function: Function) -> Any:
    return inspect.signature(function).return_annotation


def json_section(function: Function) -> str:
    """Describe a command's JSON, from the docstrings of its result's `to_dict`."""
    result = result_type(function)
    if result is None:
        return ""
    classes = [ExperimentResult, result] if issubclass(result, ExperimentResult) else [result]
    parts = [inspect.cleandoc(cls.to_dict.__doc__).partition("\n\n")[2] for cls in classes]
    text = "\n\n".join(parts)
    if text.startswith("It "):
        return text.replace("It ", "The JSON ", 1)
    return f"The JSON has these keys.\n\n{text}"


def commands_page() -> str:
    functions = command_functions()
    shared = SharedOptions(functions.values(), with_hidden=False)
    overview = [
        (f"[{name}](#{anchor(name)})", function.options.__doc__)
        for name, function in functions.items()
    ]
    overview.append(
        ("[fasttext](#fasttext)", "Train, test and predict as fastText's command does.")
    )
    parts = ["# Command reference", GENERATED, COMMANDS_INTRODUCTION]
    parts.append(table(("command", "what it does"), overview))
    for name, function in functions.items():
        links = shared.links(shared.options_of(function), lambda option: option.spellings[-1])
        parts += [
            f"## {name}",
            f"    tamis {name} {format_usage(function.options)}",
            with_flags(without_arguments(function.__doc__), function),
            flags_table(shared.own(function)),
            wrap(f"Shared options: {links}.") if links else "",
            json_section(function),
        ]
    parts += [FASTTEXT_SECTION, "## Shared options"]
    for heading, group in shared.groups.items():
        parts += [f"### {heading}", group_note(group), flags_table(group.values())]
    return page(*parts)


def group_note(group: dict[str, Option]) -> str:
    """Return what a group's title says in brackets, as a sentence."""
    title = next(iter(group.values())).title
    return f"These are {title.partition(' (')[2].removesuffix(')')}." if "(" in title else ""


def format_type(annotation: Any) -> str:
    """Write a type as it is declared: with the project's aliases, and without module names."""
    if isinstance(annotation, str):
        return annotation

    def members(union: Any) -> list[Any]:
        is_union = typing.get_origin(union) in (typing.Union, type(int | str))
        return list(typing.get_args(union)) if is_union else [union]

    remaining = members(annotation)
    names = []
    for name, (alias, _) in TYPE_ALIASES.items():
        if all(member in remaining for member in members(alias)):
            names.append(name)
            remaining = [member for member in remaining if member not in members(alias)]
    for member in remaining:
        text = member.__name__ if type(member) is type else str(member).replace("'", '"')
        names.append(
            re.sub(r'^<class "|">$|\b(\w+\.)+(?=\w)', "", text).replace("NoneType", "None")
        )
    text = " | ".join(names).replace("str | PathLike[str]", "FilePath")
    return text.replace("str | int | float | bool", "Label")


def python_default(option: Option) -> str:
    if option.required or option.variadic:
        return ""
    return repr(option.default).replace("'", '"')


def keywords_table(options: Iterable[Option]) -> str:
    rows = [
        (
            code(option.name),
            code(format_type(option.type)),
            "" if callable(option.default) else code(python_default(option)),
            meaning(describe_option(option), option),
        )
        for option in options
    ]
    return table(("parameter", "type", "default", "meaning"), rows)


def format_call(name: str, function: Any) -> str:
    options = list(function.options.declared.values())
    words = []
    for option in options:
        if option.variadic:
            words.append(f"*{option.name}")
        elif option.positional:
            words.append(option.name + ("" if option.required else f"={python_default(option)}"))
    if len(words) < len(options):
        words.append("..." if words[-1].startswith("*") else "*, ...")
    return f"    tamis.{name}({', '.join(words)})"


def documented_names(source: str) -> dict[str, tuple[str, str]]:
    """Return the annotation and docstring of each variable of a class or module."""
    body = ast.parse(source).body
    if isinstance(body[0], ast.ClassDef):
        body = body[0].body
    names = {}
    for statement, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(statement, ast.AnnAssign):
            has_docstring = isinstance(following, ast.Expr)
            docstring = " ".join(following.value.value.split()) if has_docstring else ""
            names[ast.unparse(statement.target)] = ast.unparse(statement.annotation), docstring
    return names


def first_paragraph(item: Any) -> str:
    return " ".join(inspect.cleandoc(item.__doc__ or "").partition("\n\n")[0].split())


def attribute_rows(cls: type) -> Iterator[tuple[str, str, str]]:
    """Yield a class's own fields and properties. A result's undocumented fields are internal."""
    for name, (annotation, docstring) in documented_names(inspect.getsource(cls)).items():
        if docstring or not issubclass(cls, tamis.Result | tamis.Classifier):
            yield code(name), code(annotation.replace("MaybeNone", "None")), docstring
    for name, member in vars(cls).items():
        if isinstance(member, property | cached_property) and member.__doc__ and name[0] != "_":
            getter = member.fget if isinstance(member, property) else member.func
            source = ast.parse(textwrap.dedent(inspect.getsource(getter))).body[0]
            annotation = ast.unparse(source.returns).replace(" | _Absent", "")
            annotation = annotation.replace("MaybeNone", "None")
            if not annotation.startswith("Callable"):
                yield code(name), code(annotation), first_paragraph(member)


def attributes_table(*classes: type) -> str:
    rows = {row[0]: row for cls in classes for row in attribute_rows(cls)}
    return table(("attribute", "type", "meaning"), rows.values())


def methods_table(cls: type, names: Iterable[str]) -> str:
    rows = []
    for name in names:
        member = inspect.getattr_static(cls, name)
        text = " ".join(without_arguments(member.__doc__).split())
        if isinstance(member, property):
            # A method that only some models have is a property, whose docstring has its signature.
            call, _, phrase = text.partition("): ")
            rows.append((code(f"{call})"), phrase[0].upper() + phrase[1:]))
            continue
        parameters = list(inspect.signature(member).parameters.values())[1:]
        bare = [parameter.replace(annotation=inspect.Parameter.empty) for parameter in parameters]
        rows.append((code(f"{name}{inspect.Signature(bare)}".replace("'", '"')), text))
    return table(("method", "what it does"), rows)


def argument_rows(function: Function) -> list[tuple[str, str]]:
    """Read the `Args:` section of a docstring."""
    section = (
        inspect.cleandoc(function.__doc__ or "").partition("\nArgs:\n")[2].partition("\n\n")[0]
    )
    entries = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
    return [(code(name), " ".join(text.split())) for name, text in entries]


def classifier_section(shared: SharedOptions) -> list[str]:
    options = list(ModelOptions.declared.values())
    links = shared.links(options, lambda option: option.name)
    methods = [
        name
        for name, member in vars(tamis.Classifier).items()
        if not (name.startswith("_") or name.endswith("_"))
        and (inspect.isfunction(member) or isinstance(member, property))
    ]
    return [
        "## Classifier",
        f'    tamis.Classifier(preset="{ModelOptions.preset}", *, ...)',
        without_arguments(tamis.Classifier.__doc__),
        keywords_table(option for option in options if not shared.is_shared(option)),
        wrap(f"Shared parameters: {links}."),
        methods_table(tamis.Classifier, methods),
        table(("argument of `fit`", "meaning"), argument_rows(tamis.Classifier.fit)),
        attributes_table(tamis.Classifier),
    ]


def exported_classes() -> Iterator[tuple[str, type]]:
    for prefix, module in (("", tamis), ("feed.", tamis.feed)):
        for name in module.__all__:
            item = getattr(module, name)
            if inspect.isclass(item) and dataclasses.is_dataclass(item):
                yield prefix + name, item


def results_sections() -> list[str]:
    parts = [
        "## Results",
        wrap(
            "A result is a frozen dataclass. It prints as its command does, and renders in a "
            "notebook. Every one is a `tamis.Result`, and those with a Polars `table` are a "
            "`tamis.TableResult`, which adds `to_pandas`."
        ),
        attributes_table(tamis.Result),
        methods_table(tamis.TableResult, ("to_dict", "to_pandas", "save_report", "save_charts")),
        "### Scores",
        wrap(
            "`TrainResult`, `EvaluateResult` and `TuneResult` have these attributes, and also hold "
            "them in `scores`, which is a `tamis.Scores`."
        ),
        attributes_table(ScoredResult),
    ]
    records = []
    for name, cls in exported_classes():
        if cls in (tamis.Result, tamis.TableResult, tamis.Scores):
            continue
        inherited = [base for base in reversed(cls.__mro__[1:]) if dataclasses.is_dataclass(base)]
        described_above = tamis.Result, tamis.TableResult, ScoredResult
        classes = [base for base in inherited if base not in described_above]
        text = first_paragraph(cls)
        if issubclass(cls, ScoredResult):
            text += " It has the [scores](#scores) as attributes."
        section = [f"### {name}", wrap(text), attributes_table(cls, *classes)]
        (parts if issubclass(cls, tamis.Result) else records).extend(section)
    return [*parts, "## Records within results", *records]


def python_page() -> str:
    functions = public_functions()
    shared = SharedOptions(functions.values(), with_hidden=True)
    contents = ", ".join(f"[`{name}`](#{anchor(name)})" for name in functions)
    parts = ["# Python reference", GENERATED, PYTHON_INTRODUCTION]
    parts.append(
        wrap(
            f"Contents: [`Classifier`](#classifier), {contents}, "
            "[shared parameters](#shared-parameters), [types](#types), [results](#results)."
        )
    )
    parts += [*classifier_section(shared), "## Functions"]
    for name, function in functions.items():
        links = shared.links(shared.options_of(function), lambda option: option.name)
        parts += [
            f"### {name}",
            format_call(name, function),
            without_arguments(function.__doc__),
            keywords_table(shared.own(function)),
            wrap(f"Shared parameters: {links}.") if links else "",
            describe_return(name, function),
        ]
    parts.append("## Shared parameters")
    for heading, group in shared.groups.items():
        parts += [f"### {heading}", group_note(group), keywords_table(group.values())]
    alias_rows = [
        (code(name), documented_names(inspect.getsource(module))[name][1])
        for name, (_, module) in sorted(TYPE_ALIASES.items())
    ]
    parts += ["## Types", table(("name", "what it can be"), alias_rows), *results_sections()]
    return page(*parts)


def describe_return(name: str, function: Function) -> str:
    result = result_type(function)
    if not (inspect.isclass(result) and issubclass(result, tamis.Result | tamis.Classifier)):
        return ""
    heading = ("feed." if name.startswith("feed.") else "") + result.__name__
    return f"Returns [`tamis.{heading}`](#{anchor(heading)})."


def render() -> dict[Path, str]:
    """Return the text of each page."""
    return {FOLDER / "commands.md": commands_page(), FOLDER / "python.md": python_page()}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text, "utf-8")
