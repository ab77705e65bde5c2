"""Refuse an option that was given where it would do nothing."""

from collections.abc import Mapping
from typing import Any

from tamis.errors import TamisError

_FLAGS = {"features": "feature", "descriptions": "describe"}


def refuse(options: Mapping[str, Any], where: str) -> None:
    """Any option that is not None or False is refused. `where` is such as "without --time"."""
    for name, value in options.items():
        if value is not None and value is not False:
            flag = _FLAGS.get(name, name).replace("_", "-")
            raise TamisError(f"--{flag} has no effect {where}. Leave it out.")


def among(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.get(name) for name in names}
