"""How an option is declared: as a field of a frozen dataclass that derives from `Options`.

    class FeatureOptions(Options, title="features"):
        ngrams: int = option(default=2, parse=whole(1, 10), metavar="N", help="...")

The command line, the keywords and docstrings of the public functions, the settings of projects,
the keys of caches and the reference pages are all derived from such fields.
"""

from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, TypedDict, TypeVar, Unpack, dataclass_transform

from tamis.errors import TamisError, quoted
from tamis.options.values import Parser

Form = Literal["value", "list", "pairs", "switch", "negatable", "hidden"]
"""How an option is written on the command line.

- value: `--name VALUE`, once.
- list: `--name VALUE`, repeatable. A positional argument takes several values.
- pairs: `--name KEY=VALUE`, repeatable, which gives a dict.
- switch: `--name` if it is off by default, and `--no-name` if it is on.
- negatable: both `--name` and `--no-name`.
- hidden: not at all. Only the Python function has it.
"""

_Group = TypeVar("_Group", bound="Options")


@dataclass(frozen=True, kw_only=True)
class Option:
    """Everything that is known about one option."""

    name: str
    type: Any
    """The annotation of its field."""
    default: Any
    """`dataclasses.MISSING` if a value is required."""
    positional: bool
    """Whether the Python function also takes it by position."""
    group: "type[Options]"
    """The class that declares it."""
    title: str
    """The heading that `--help` lists it under, or "" for a command's own options."""
    help: str
    """A phrase for `--help`. `{presets}`, `{learners}` and `{formats}` stand for those names."""
    details: str = ""
    """Further sentences for docstrings and the reference, in Markdown."""
    parse: Parser | None = None
    metavar: str = ""
    form: Form = "value"
    flags: tuple[str, ...] | None = None
    """By default `--name`. With no flags, it is a positional argument of the command line."""
    changes_counts: bool = False
    """Whether texts must be counted or embedded again when it changes."""
    tunable: bool = True
    """For an option of a model: whether `curve --vary` and `tune --grid` can name it."""

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its flags on the command line, the long one last."""
        if self.flags is not None:
            return self.flags
        negation = "no-" if self.form == "switch" and self.default is True else ""
        return (f"--{negation}{self.name.replace('_', '-')}",)

    def check(self, value: Any) -> Any:
        """Return the value in its standard form. It may be spelt as on the command line."""
        if self.parse is None or (value is None and self.default is None):
            return value
        try:
            return self.parse(value)
        except TamisError:
            raise
        except ValueError as error:
            raise TamisError(f"{self.name} is {quoted([value])}. Give {error}.") from None


class _Facts(TypedDict, total=False):
    """The attributes of `Option` that a declaration sets."""

    help: str
    details: str
    parse: Parser | None
    metavar: str
    form: Form
    flags: tuple[str, ...] | None
    changes_counts: bool
    tunable: bool


def option(*, default: Any = MISSING, kw_only: bool = True, **facts: Unpack[_Facts]) -> Any:
    """Declare an option. See `Option` for the keywords.

    A subclass can declare an inherited option again, to change its default or its help. It keeps
    whatever else it does not restate.
    """
    return field(default=default, kw_only=kw_only, metadata=facts)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(option,))
class Options:
    """A group of options. Every subclass is a frozen dataclass that checks its values.

    An instance also remembers which options were given, since some rules depend on more than the
    value: an option that would have no effect is refused even if it is set to its default.
    """

    declared: ClassVar[dict[str, Option]] = {}
    """Every option of the class, inherited ones included, by name."""
    _given_names: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, title: str = "") -> None:
        # The methods are written once, below. Generating them for each class would slow every
        # start of the command.
        dataclass(init=False, repr=False, eq=False, frozen=True)(cls)
        inherited: dict[str, Option] = {}
        for base in cls.__bases__:
            inherited |= {
                name: _find_declaration(cls, name) for name in getattr(base, "declared", ())
            }
        own = {}
        for member in fields(cls):  # type: ignore[arg-type]
            if member.name not in cls.__annotations__:
                continue
            facts = {
                "type": member.type,
                "default": member.default,
                "positional": not member.kw_only,
                "group": cls,
                **member.metadata,
            }
            if member.name in inherited:
                own[member.name] = replace(inherited[member.name], **facts)
            else:
                own[member.name] = Option(name=member.name, title=title, **facts)
        # A command lists its own options first. A group lists them after those that it extends.
        names = [*inherited, *own] if title else [*own, *inherited]
        cls.declared = {name: own.get(name) or inherited[name] for name in names}

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        given = self._by_name(arguments, keywords)
        for name, declaration in self.declared.items():
            if name in given:
                object.__setattr__(self, name, declaration.check(given[name]))
            elif declaration.required:
                raise TypeError(f"The argument {name!r} is missing.")
            else:
                object.__setattr__(self, name, declaration.default)
        object.__setattr__(self, "_given_names", tuple(given))
        self.__post_init__()

    def __post_init__(self) -> None:
        """Check rules that involve several options. An override calls `super()` first."""

    @classmethod
    def _by_name(cls, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        positional = [name for name, declaration in cls.declared.items() if declaration.positional]
        if len(arguments) > len(positional):
            raise TypeError(
                f"Got {len(arguments)} positional arguments, but only these are positional: "
                f"{', '.join(positional) or 'none'}. Give the rest as keywords."
            )
        given = dict(zip(positional, arguments, strict=False))
        for name in keywords:
            if name not in cls.declared:
                raise unknown_option(name, cls.declared)
            if name in given:
                raise TypeError(f"The argument {name!r} was given twice.")
        return given | keywords

    def to_dict(self) -> dict[str, Any]:
        """Return the value of every option."""
        return {name: getattr(self, name) for name in self.declared}

    def given(self, *names: str) -> dict[str, Any]:
        """Return the options that the caller set: all of them, or those among `names`."""
        return {
            name: getattr(self, name) for name in self._given_names if not names or name in names
        }

    def select(self, group: type[_Group]) -> _Group:
        """Return the options that `group` also has, as an instance of it."""
        shared = [name for name in group.declared if name in self.declared]
        selected = group(**self.given(*shared)) if shared else group()
        for name in shared:
            # A default of this class holds even where the group has another.
            object.__setattr__(selected, name, getattr(self, name))
        return selected

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which these options are given too."""
        return self._copy(self.given() | changes)

    def without(self, *names: str) -> Self:
        """Return a copy in which these options are at their defaults, and were not given."""
        kept = {name: value for name, value in self.given().items() if name not in names}
        return self._copy(kept, reset=names)

    def _copy(self, given: dict[str, Any], reset: Iterable[str] = ()) -> Self:
        copy = type(self)(**given)
        for name in self.declared.keys() - given.keys() - set(reset):
            object.__setattr__(copy, name, getattr(self, name))
        return copy

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.to_dict() == self.to_dict()

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.given().items())
        return f"{type(self).__name__}({arguments})"


def _find_declaration(cls: type[Options], name: str) -> Option:
    """Find an inherited option as Python finds an attribute: in the first base that declares it."""
    for base in cls.__mro__[1:]:
        declaration: Option | None = getattr(base, "declared", {}).get(name)
        if declaration is not None and declaration.group is base:
            return declaration
    raise KeyError(name)


def unknown_option(name: str, known: Iterable[str]) -> TamisError:
    """Make the error for a misspelt option, with the nearest known name if one is close."""
    from difflib import get_close_matches

    names = list(known)
    close = get_close_matches(str(name), names, 1)
    advice = f'Did you mean "{close[0]}"?' if close else f"Choose from {', '.join(names)}."
    return TamisError(f"There is no setting {quoted([name])}. {advice}")
