"""The options of `tamis tune`."""

from collections.abc import Iterable, Mapping
from typing import Any

from tamis.errors import TamisError
from tamis.options.aliases import Data, FilePath, OptionalFloat
from tamis.options.declaration import option
from tamis.options.features import ValueOptions
from tamis.options.general import LABELS_AS_OUTPUT_ADVICE, OUTPUT_FLAGS
from tamis.options.model import ModelOptions, tunable_setting
from tamis.options.read import LABELLED_DATA_HELP
from tamis.options.split import SplitOptions
from tamis.options.training import BundleOptions, TrainingOptions
from tamis.options.values import as_items, as_values, distinct, listed, number


def _grid(value: Any) -> dict[str, list[Any]]:
    """Parse a dict from each setting to its values, or a list of texts such as "l2=0.1,1"."""
    if isinstance(value, Mapping):
        pairs = list(value.items())
    elif not isinstance(value, Iterable):
        raise ValueError("a dict from each setting to its values")
    else:
        pairs = [text.partition("=")[::2] for text in listed(as_items(value))]
    grid: dict[str, list[Any]] = {}
    for spelling, values in pairs:
        name = tunable_setting(spelling)
        checked = [ModelOptions.declared[name].check(item) for item in as_values(values)]
        if not checked:
            raise TamisError(f"The grid has no values for {name}. Write it like {name}=1,2.")
        grid[name] = distinct([*grid.get(name, ()), *checked])
    return grid


class TuneOptions(TrainingOptions, ValueOptions, SplitOptions, BundleOptions):
    """Search for the best hyperparameters, and save that model."""

    data: Data = option(
        kw_only=False, flags=(), form="list", metavar="DATA", help=LABELLED_DATA_HELP
    )
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        type_advice=LABELS_AS_OUTPUT_ADVICE,
        metavar="MODEL",
        help="where to save the best model",
    )
    grid: Mapping[str, Any] | None = option(
        default=None,
        parse=_grid,
        metavar="NAME=A,B",
        form="list",
        help="a setting and the values to try",
        details="In Python, a dict from each setting to its values.",
    )
    budget: OptionalFloat = option(
        default=None,
        parse=number(0.001, 1e7),
        metavar="SECONDS",
        help="search for this long, with Optuna",
    )
    test: Data | None = option(
        default=None,
        metavar="FILE",
        help="report the score on this file, in place of a fifth of the rows",
    )
    dev: Data | None = option(default=None, help="search on this file, in place of folds")
