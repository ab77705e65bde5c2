"""The options of `tamis curve`."""

from collections.abc import Collection
from typing import Any

from tamis.options.aliases import Bool, Data, TermValues
from tamis.options.declaration import option
from tamis.options.features import ValueOptions
from tamis.options.read import LABELLED_DATA_HELP
from tamis.options.split import SplitOptions
from tamis.options.training import TrainingOptions
from tamis.options.values import switch

MAX_VALUES = 100
DEFAULT_VALUES: dict[str, list[Any]] = {
    "l2": [0.001, 0.01, 0.1, 1, 10],
    "l1": [0.001, 0.01, 0.1, 1],
    "batch_size": [1, 10, 50, 100, 500],
    "epochs": [1, 2, 4, 8, 16],
    "smoothing": [0.01, 0.1, 1, 10],
    "ngrams": [1, 2, 3],
}


class CurveOptions(TrainingOptions, SplitOptions):
    """Draw a learning curve, or a validation curve over a setting."""

    data: Data = option(
        kw_only=False, flags=(), form="list", metavar="DATA", help=LABELLED_DATA_HELP
    )
    vary: str = option(
        default="size",
        kw_only=False,
        metavar="NAME",
        help="what to vary: the training size, or a setting such as l2 or batch_size",
    )
    values: str | Collection[Any] | None = option(
        default=None,
        kw_only=False,
        metavar="A,B",
        help="the values to try; a size is a number of rows, a share such as 25%, or all",
        details=f"At most {MAX_VALUES}. There are defaults for `size`, "
        f"{', '.join(f'`{name}`' for name in DEFAULT_VALUES)}.",
    )
    term_values: TermValues = option(
        default=ValueOptions.values, like=ValueOptions.declared["values"]
    )
    history: Bool = option(
        default=True,
        parse=switch,
        form="hidden",
        help="record the progress of gradient descent, which takes some time",
    )
