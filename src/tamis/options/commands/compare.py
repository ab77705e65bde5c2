"""The options of `tamis compare`."""

from collections.abc import Collection

from tamis.options.aliases import Data
from tamis.options.declaration import option
from tamis.options.features import ValueOptions
from tamis.options.read import LABELLED_DATA_HELP
from tamis.options.split import SplitOptions
from tamis.options.training import TrainingOptions


class CompareOptions(TrainingOptions, ValueOptions, SplitOptions):
    """Score learners side by side on the same folds."""

    data: Data = option(
        kw_only=False, flags=(), form="list", metavar="DATA", help=LABELLED_DATA_HELP
    )
    learners: str | Collection[str] | None = option(
        default=None,
        kw_only=False,
        metavar="A,B",
        help="learners and presets, or all; by default all that are quick on this data",
        details="`all` includes none that needs a download. `semantic:large` gives an entry its "
        "own encoder. A setting, such as `l2`, applies to each learner that has it.",
    )
