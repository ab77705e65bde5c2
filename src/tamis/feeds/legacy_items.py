"""Recognise the items that were stored by an earlier version of the feed reader.

An item's marks are hashes of its link, title and date. A reader that corrects one of those gives
other marks, so a source's first fetch with it also compares entries with the stored rows.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from tamis.project.store import Project

_ROWS_OF_SOURCE = """
    SELECT documents.id, cells FROM documents JOIN rows ON rows.id = documents.row
    WHERE documents.id IN (SELECT document FROM marks WHERE source = ?) ORDER BY documents.id"""


def earlier_items(
    project: Project, source: int, unknown: Mapping[int, Mapping[str, Any]], held: list[int | None]
) -> dict[int, int]:
    """The documents that `unknown` rows repeat. Those `held` by other entries are passed over."""
    documents: dict[tuple[Any, ...], list[int]] = {}
    for document, cells in project.database.execute(_ROWS_OF_SOURCE, [source]):
        for key in _keys(json.loads(cells)):
            documents.setdefault(key, []).append(document)
    found, taken = {}, set(held)
    for place, row in unknown.items():
        alike = [one for key in _keys(row) for one in documents.get(key, ()) if one not in taken]
        if alike:
            found[place] = Counter(alike).most_common(1)[0][0]
            taken.add(found[place])
    return found


def _keys(row: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Two rows are one item if two of these parts agree. An empty part counts beside the title."""
    parts = {name: row.get(name) for name in ("title", "published", "text")}
    # A wrong base leaves the end of a link as it is.
    parts["url"] = (row.get("url") or "").rstrip("/").rpartition("/")[2]
    for first, second in combinations(parts, 2):
        if first == "title" or (parts[first] and parts[second]):
            yield first, parts[first], second, parts[second]
