"""Recording how an action changes small tables, and putting their rows back when it is undone."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from tamis.errors import TamisError
from tamis.project.store import Project

SETTINGS = "settings"
"""The settings are tracked like a table, with a row (name, value as JSON) for each."""
Row: TypeAlias = tuple[Any, ...]
Snapshot: TypeAlias = dict[str, set[Row]]
RowChanges: TypeAlias = dict[str, dict[str, Sequence[Sequence[Any]]]]
"""For each table, its rows that were "added" and "removed". A changed row is in both."""


def take_snapshot(project: Project, tables: Iterable[str]) -> Snapshot:
    """Read every row of these tables, which must have a primary key and no binary column."""
    return {table: _read_rows(project, table) for table in tables}


def changes_since(project: Project, snapshot: Snapshot) -> RowChanges:
    """Return how the tables differ from the snapshot, leaving out those that are the same."""
    changes: RowChanges = {}
    for table, before in snapshot.items():
        after = _read_rows(project, table)
        if after != before:
            changes[table] = {"added": list(after - before), "removed": list(before - after)}
    return changes


def restore_rows(project: Project, changes: RowChanges) -> None:
    """Reverse the changes, or raise an error if one of the rows has been changed again since."""
    for table, rows in changes.items():
        added = set(map(tuple, rows["added"]))
        removed = set(map(tuple, rows["removed"]))
        present = _read_rows(project, table)
        keys = _primary_key(project, table)
        other_keys = {_key_of(row, keys) for row in present - added}
        if not added <= present or any(_key_of(row, keys) in other_keys for row in removed):
            raise TamisError("A later change builds on it. Undo that one first, in History.")
        if table == SETTINGS:
            project.update_settings(**{name: json.loads(value) for name, value in removed})
        else:
            _replace_rows(project, table, added, removed)
    if changes:
        project.bump_revision()


def _read_rows(project: Project, table: str) -> set[Row]:
    if table == SETTINGS:
        return {(name, json.dumps(value)) for name, value in asdict(project.settings()).items()}
    return set(project.database.execute(f"SELECT * FROM {table}"))


def _primary_key(project: Project, table: str) -> dict[str, int]:
    """Return the position of each column of the table's primary key, by name."""
    if table == SETTINGS:
        return {"name": 0}
    query = "SELECT name, cid FROM pragma_table_info(?) WHERE pk"
    return dict(project.database.execute(query, [table]))


def _key_of(row: Row, keys: dict[str, int]) -> Row:
    return tuple(row[position] for position in keys.values())


def _replace_rows(project: Project, table: str, old: set[Row], new: set[Row]) -> None:
    keys = _primary_key(project, table)
    has_key = " AND ".join(f"{name} = ?" for name in keys)
    old_keys = [_key_of(row, keys) for row in old]
    project.database.executemany(f"DELETE FROM {table} WHERE {has_key}", old_keys)
    if not new:
        return
    placeholders = ", ".join("?" * len(next(iter(new))))
    statement = f"INSERT OR IGNORE INTO {table} VALUES ({placeholders})"
    # A row is ignored if a newer one has taken a value that must be unique.
    if project.database.executemany(statement, new).rowcount < len(new):
        raise TamisError("A later change has taken its place. Undo that one first, in History.")
