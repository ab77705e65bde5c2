"""The options of `tamis backup`."""

from tamis.options.aliases import FilePath
from tamis.options.declaration import Options, option
from tamis.options.general import OUTPUT_FLAGS
from tamis.options.project import PROJECT_HELP


class BackupOptions(Options):
    """Copy a project safely, even while it is in use."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    output: FilePath = option(
        kw_only=False, flags=OUTPUT_FLAGS, metavar="OUT", help="the copy to write"
    )
