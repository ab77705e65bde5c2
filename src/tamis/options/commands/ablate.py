"""The options of `tamis ablate`."""

from tamis.options.aliases import Data
from tamis.options.declaration import option
from tamis.options.features import ValueOptions
from tamis.options.read import LABELLED_DATA_HELP
from tamis.options.split import SplitOptions
from tamis.options.training import TrainingOptions


class AblateOptions(TrainingOptions, ValueOptions, SplitOptions):
    """Measure what each field and feature option is worth."""

    data: Data = option(
        kw_only=False, flags=(), form="list", metavar="DATA", help=LABELLED_DATA_HELP
    )
