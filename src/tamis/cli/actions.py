"""argparse keeps the last value of an option that is repeated. These actions drop no value."""

from argparse import Action, ArgumentError, ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from tamis.errors import quoted


class OneValue(Action):
    """The action of every option that names no other. Parsers here set no defaults."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        before = getattr(namespace, self.dest, values)
        if flag and before != values:
            raise ArgumentError(self, f"it takes one value, but got {quoted([before, values])}")
        setattr(namespace, self.dest, values)


class Switch(BooleanOptionalAction):
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        before = getattr(namespace, self.dest, None)
        super().__call__(parser, namespace, values, flag)
        if before not in (None, getattr(namespace, self.dest)):
            raise ArgumentError(self, "give only one of the two")


class NamedValues(Action):
    """Gathers pairs of a name and a value into a dict."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        (name, value), given = values, getattr(namespace, self.dest, {})
        if given.get(name, value) != value:
            raise ArgumentError(self, f"{quoted([name])} takes one value, but got two")
        setattr(namespace, self.dest, given | {name: value})
