"""Previewing and undoing an import, and removing and erasing documents, in a large project."""

import contextlib
import os
import tempfile
from functools import partial

import tamis
from benchmarks.common.datasets import parse_sets, read_split
from benchmarks.common.synthetic import splice_rows
from benchmarks.common.tables import print_table
from benchmarks.common.timing import time_call
from tamis.project.action_kinds import ACTION_KINDS
from tamis.project.actions import command_actor, last_standing_action
from tamis.project.annotations import AnnotationLog
from tamis.project.store import Project
from tamis.project.undo import undo_action

ROWS = 100_000
NEW_ROWS = 1_000
PROJECT = "large.tamis.db"


def undo_last() -> None:
    actor = command_actor()
    with Project(PROJECT) as project, project.write_transaction():
        action = last_standing_action(project, actor.person)
        assert action is not None
        undo_action(project, AnnotationLog(project), actor, action, ACTION_KINDS)


def main() -> None:
    frame = splice_rows(read_split(parse_sets(__doc__)[0], "test"), ROWS + NEW_ROWS, seed=9)
    add = partial(tamis.add, PROJECT)
    remove = partial(tamis.remove, PROJECT)
    steps = {
        f"import {ROWS:,} labelled rows": partial(add, frame.head(ROWS)),
        f"preview {NEW_ROWS:,} more": partial(add, frame.tail(NEW_ROWS), dry_run=True),
        "import them": partial(add, frame.tail(NEW_ROWS)),
        "undo that": undo_last,
        f"remove {NEW_ROWS:,} documents": partial(remove, documents=list(range(NEW_ROWS))),
        "erase one": partial(remove, documents=NEW_ROWS, purge=True, yes=True),
    }
    with tempfile.TemporaryDirectory() as cwd, contextlib.chdir(cwd):
        # A purge empties the caches, which must not be the user's own.
        os.environ["TAMIS_CACHE"] = cwd
        rows = [[name, f"{time_call(step):.2f}"] for name, step in steps.items()]
    print_table("Changes to a project", ["step", "seconds"], rows)


if __name__ == "__main__":
    main()
