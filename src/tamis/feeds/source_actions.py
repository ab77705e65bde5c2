"""Following and removing sources as actions. `project.source_reversal` undoes them."""

import json
from dataclasses import asdict

from tamis.errors import plural
from tamis.feeds.sources import Source
from tamis.project.actions import Outcome


def follow_outcome(added: list[Source]) -> Outcome:
    """Return the outcome of adding these sources. Its answer's "added" has their names."""
    answer = {"added": [source.name for source in added]}
    if not added:
        return Outcome(answer=answer)
    undo_data = {"ids": [source.id for source in added]}
    return Outcome("follow", f"following {_describe(added)}", undo_data, answer)


def unfollow_outcome(removed: list[Source]) -> Outcome:
    """Return the outcome of removing these sources."""
    if not removed:
        return Outcome()
    rows = [asdict(source) | {"state": json.dumps(source.state)} for source in removed]
    return Outcome("unfollow", f"removing {_describe(removed)}", {"rows": rows})


def _describe(sources: list[Source]) -> str:
    if len(sources) == 1:
        return f"the source “{sources[0].name}”"
    return plural(len(sources), "source")
