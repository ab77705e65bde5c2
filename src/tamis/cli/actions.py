"""Actions that refuse an option with two values, where argparse would silently keep the last."""

from argparse import Action, ArgumentError, ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from tamis.errors import quoted


class OneValue(Action):
    """Store a single value. It relies on the parser having set no default."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest, values)
        if flag and earlier != values:
            raise ArgumentError(self, f"it takes one value, but got {quoted([earlier, values])}")
        setattr(namespace, self.dest, values)


class Switch(BooleanOptionalAction):
    """Accept `--name` or `--no-name`, but not both."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest, None)
        super().__call__(parser, namespace, values, flag)
        if earlier not in (None, getattr(namespace, self.dest)):
            raise ArgumentError(self, "give only one of the two")


class NamedValues(Action):
    """Gather pairs of a name and a value into a dict."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        name, value = values
        earlier = getattr(namespace, self.dest, {})
        if earlier.get(name, value) != value:
            raise ArgumentError(self, f"{quoted([name])} takes one value, but got two")
        setattr(namespace, self.dest, earlier | {name: value})
