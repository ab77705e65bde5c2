"""The options of `tamis export`."""

from tamis.options.aliases import Bool, FilePath
from tamis.options.declaration import option
from tamis.options.general import OUTPUT_FLAGS, ProgressOptions, RawOptions, ThreadOptions
from tamis.options.project import PROJECT_HELP
from tamis.options.values import switch


class ExportOptions(RawOptions, ThreadOptions, ProgressOptions):
    """Write a project's rows with their labels and predictions."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        metavar="OUT",
        help="the table or .ris file to write",
        details="See [writing](reference/file-formats.md#writing).",
    )
    report: FilePath | None = option(
        default=None,
        metavar="FILE",
        help="write a screening's PRISMA 2020 counts and methods paragraph as HTML",
        details="See [the report](guides/screening.md#the-report).",
    )
    sort: Bool = option(
        default=False,
        parse=switch,
        form="switch",
        help="group the rows by class, the most confident first",
        details="With the goal `find`, the positive class comes first.",
    )
    predictions: Bool = option(
        default=True, parse=switch, form="switch", help="train a model and add its predictions"
    )
    judgements: Bool = option(
        default=False,
        parse=switch,
        form="switch",
        help="write every label, skip and undo, with who, when and how, in place of the rows",
    )
    codebook: Bool = option(
        default=False,
        parse=switch,
        form="switch",
        help="write the classes with their definitions and examples, in place of the rows",
    )
