"""The options of `tamis remove`."""

from collections.abc import Collection

from tamis.options.aliases import Bool, FilePath, Label
from tamis.options.declaration import Options, option
from tamis.options.project import PROJECT_HELP
from tamis.options.values import string, switch


class RemoveOptions(Options):
    """Remove documents or classes from a project, or erase personal data for good."""

    project: FilePath = option(kw_only=False, flags=(), metavar="PROJECT", help=PROJECT_HELP)
    containing: str | None = option(
        default=None,
        parse=string,
        metavar="TEXT",
        help="the documents that have this text in any cell or note, in any letter case",
    )
    source: str | None = option(
        default=None,
        parse=string,
        metavar="NAME",
        help="the documents that this imported file added",
    )
    documents: str | int | Collection[int] | None = option(
        default=None,
        metavar="N,N",
        help="the documents with these numbers, as export --judgements gives them",
    )
    classes: str | Collection[Label] | None = option(
        default=None, metavar="A,B", help="classes to remove, with their labels"
    )
    person: str | None = option(
        default=None,
        parse=string,
        metavar="NAME",
        help="with --purge, the person whose name is to be erased",
        details="Their labels stay, under a pseudonym.",
    )
    purge: Bool = option(
        default=False,
        parse=switch,
        form="switch",
        help="erase the documents or the name from the project's files, which cannot be undone",
        details="See [personal data](guides/labelling.md#erasing-personal-data).",
    )
    yes: Bool = option(default=False, parse=switch, form="switch", help="confirm the purge")
    dry_run: Bool = option(
        default=False, parse=switch, form="switch", help="say what would go, and change nothing"
    )
