"""`tamis feed`, and its own commands."""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.console import show, showing_progress
from tamis.cli.modelling import add_table
from tamis.cli.options import add_actions, whole
from tamis.cli.projects import add_project
from tamis.errors import TamisError
from tamis.project.settings import FETCHING, RANKING, RULE_ACTIONS, RULE_KINDS, TIMER

_ACTIONS = {
    "add": "follow Hacker News, a feed, a site or an OPML list, and store settings",
    "list": "show the sources and how each has fared, or write them as OPML",
    "remove": "stop following a source",
    "fetch": "pull what is new",
    "queue": "print the unread items that are worth reading, or write them as a feed",
    "rules": "block items or always show them, and list what is hidden",
    "quality": "say how well the queue ranks, and what it has learnt",
}


def configure(parser: ArgumentParser) -> None:
    adds = {}
    for name, one in add_actions(parser, _ACTIONS).items():
        add_project(one)
        one.add_argument("--json", action="store_true", help="print one JSON object")
        adds[name] = one.add_argument

    add = adds["add"]
    add("sources", metavar="SOURCE", nargs="*", help="hn, hn:front, a URL or a file")
    add("--days", metavar="N", type=float, help="how far back the first fetch of hn goes")
    add_table(add, FETCHING | RANKING | TIMER)
    adds["list"]("-o", "--output", metavar="OUT", help="an OPML file to write")
    adds["remove"]("sources", metavar="SOURCE", nargs="+", help="its number, address or title")
    adds["fetch"]("--force", action="store_true", help="also ask sources that keep failing")
    add_table(adds["fetch"], FETCHING)
    adds["queue"]("-o", "--output", metavar="OUT", help="an Atom feed (.atom, .xml), or a table")
    adds["queue"]("--raw", action="store_true", help="do not guard cells that look like formulas")
    for add in (adds["queue"], adds["quality"]):
        add("--days", metavar="N", type=float, help="rank what arrived in the last N days")
        add("--threads", metavar="N", type=whole(1), help="the most cores to use")
        add_table(add, RANKING)
    for add in (adds["add"], adds["queue"], adds["quality"]):
        add("--positive", metavar="CLASS", help="the class of what you like; default good")
    for action in RULE_ACTIONS:
        for kind in RULE_KINDS:
            text = f"{'always show' if action == 'show' else 'hide'} by {kind}; repeatable"
            adds["rules"](f"--{action}-{kind}", metavar=kind.upper(), action="append", help=text)
    adds["rules"]("--remove", metavar="N", action="append", help="remove the rule of this number")


def run(action: str, project: str, json: bool = False, **options: Any) -> None:
    """follow Hacker News and feeds, and read what is worth your time"""
    with showing_progress() as progress:
        options |= {"progress": progress} if action in ("add", "fetch", "queue", "quality") else {}
        result = getattr(tamis.feed, action)(project, *options.pop("sources", ()), **options)
    show(result, json)
    if action == "fetch" and result.failed == len(result.polled):
        raise TamisError("No source could be read. Check the network, and the notes above.")
