"""The options of `tamis simulate`."""

from tamis.options.aliases import Data, FilePath, Int, OptionalInt
from tamis.options.declaration import option
from tamis.options.general import (
    LABELS_AS_OUTPUT_ADVICE,
    OUTPUT_FLAGS,
    ProgressOptions,
    RawOptions,
    ReportOptions,
    ThreadOptions,
)
from tamis.options.project import ActiveLearningOptions, PositiveOptions
from tamis.options.read import LABELLED_DATA_HELP, ReadOptions
from tamis.options.values import whole

DEFAULT_TEACH_BUDGET = 1_000
DEFAULT_TEACH_EVERY = 10


class SimulateOptions(
    PositiveOptions,
    ActiveLearningOptions,
    ReadOptions,
    ReportOptions,
    RawOptions,
    ThreadOptions,
    ProgressOptions,
):
    """Replay active learning on labelled rows, to see how much reading it saves."""

    data: Data = option(
        kw_only=False, flags=(), form="list", metavar="DATA", help=LABELLED_DATA_HELP
    )
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        type_advice=LABELS_AS_OUTPUT_ADVICE,
        metavar="OUT",
        help="where to write the labelled rows, in the order of reading",
        details="They get the columns `row` (from 0) and `chosen`.",
    )
    budget: OptionalInt = option(
        default=None,
        parse=whole(2),
        metavar="N",
        help=f"the rows to read; by default all for find, and {DEFAULT_TEACH_BUDGET:,} for teach",
        details="The rest follow in the output, as `unread`.",
    )
    every: OptionalInt = option(
        default=None,
        parse=whole(1),
        metavar="N",
        help=f"the labels between retrainings; by default 1, or {DEFAULT_TEACH_EVERY} for teach",
    )
    test: Data | None = option(
        default=None,
        metavar="FILE",
        help="for teach: score on this file, in place of a fifth of the rows",
    )
    seed: Int = option(default=0, help="fixes the first two rows and the random draws")
