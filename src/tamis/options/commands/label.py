"""The options of `tamis label`."""

from collections.abc import Collection

from tamis.options.aliases import Bool, FilePath, OptionalInt
from tamis.options.declaration import option
from tamis.options.general import ListenOptions, ThreadOptions
from tamis.options.project import ImportOptions
from tamis.options.values import switch

DEFAULT_PORT = 8642


class LabelAppOptions(ListenOptions, ThreadOptions, ImportOptions):
    """Label documents in the browser, while a model learns what to show next."""

    project: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=(),
        metavar="PROJECT",
        help="a project, or a file to import into a project beside it",
        details="Without it, the page asks for a file to upload.",
    )
    port: OptionalInt = option(
        default=None,
        help=f"the port; by default {DEFAULT_PORT}, or a free one if that is taken",
        details="0 is any free port.",
    )
    host: str = option(
        default=ListenOptions.host,
        help="the address to listen on; beyond this machine, each person gets a link",
        details="Any but `127.0.0.1`, `::1` and `localhost` needs "
        "[links](guides/labelling.md#teams).",
    )
    name: str | None = option(
        default=None, metavar="NAME", help="who you are; by default your user name"
    )
    people: str | Collection[str] = option(
        default=(),
        metavar="A,B",
        help="with --host, print a link for each of these people",
        details="Their earlier links keep working.",
    )
    browser: Bool = option(default=True, parse=switch, form="switch", help="open a browser")
