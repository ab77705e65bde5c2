"""The options of `tamis history`."""

from tamis.options.aliases import Bool, FilePath, Int, OptionalInt
from tamis.options.declaration import Options, option
from tamis.options.project import PROJECT_HELP
from tamis.options.values import switch, whole


class HistoryOptions(Options):
    """List what has been done to a project, or undo one action."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    undo: OptionalInt = option(
        default=None,
        parse=whole(1, 2**62),
        metavar="N",
        help="undo the action with this number",
        details="If later work builds on it, nothing changes and the error says why.",
    )
    person: str | None = option(default=None, metavar="NAME", help="list only this person's")
    labels: Bool = option(
        default=False, parse=switch, form="switch", help="also list single labels, skips and notes"
    )
    limit: Int = option(
        default=50, parse=whole(1, 2**62), metavar="N", help="how many to list, the newest first"
    )
