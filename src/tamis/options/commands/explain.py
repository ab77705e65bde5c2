"""The options of `tamis explain`."""

from collections.abc import Mapping
from typing import Any

from tamis.options.aliases import Int, ModelSource, OptionalLabel
from tamis.options.declaration import option
from tamis.options.general import ThreadOptions
from tamis.options.saved_model import MODEL_HELP, EncoderFolderOptions
from tamis.options.values import whole


class ExplainOptions(EncoderFolderOptions, ThreadOptions):
    """Show the words behind each class, or behind one prediction."""

    model: ModelSource = option(kw_only=False, flags=(), metavar="MODEL", help=MODEL_HELP)
    text: str | None = option(
        default=None,
        kw_only=False,
        flags=(),
        metavar="TEXT",
        help="a text whose prediction to explain",
        details="It fills every text field that has no value of its own.",
    )
    fields: Mapping[str, Any] | None = option(
        default=None,
        metavar="COL=VALUE",
        form="pairs",
        flags=("--field",),
        help="one column of the row to explain",
        details="In Python, a dict from column to value.",
    )
    label: OptionalLabel = option(
        default=None,
        metavar="CLASS",
        flags=("--class",),
        help="the class to explain; by default all, or with a text the predicted ones",
    )
    top: Int = option(default=10, parse=whole(1), metavar="K", help="how many terms to list")
