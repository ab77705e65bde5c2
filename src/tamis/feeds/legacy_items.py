"""Recognising the items that an earlier version of the feed parser stored.

An item's fingerprints are hashes of its link, title and date, so a parser that corrects one of
those gives other fingerprints. A source's first fetch with a new parser therefore also compares
its entries with the stored rows.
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


def match_legacy_items(
    project: Project,
    source_id: int,
    rows: Mapping[int, Mapping[str, Any]],
    matched_documents: list[int | None],
) -> dict[int, int]:
    """Map the index of each of `rows` to the stored document that it repeats, if any.

    `matched_documents` already belong to other entries, and are not used again.
    """
    documents_by_key: dict[tuple[Any, ...], list[int]] = {}
    for document, cells in project.database.execute(_ROWS_OF_SOURCE, [source_id]):
        for key in _match_keys(json.loads(cells)):
            documents_by_key.setdefault(key, []).append(document)
    matches = {}
    used = set(matched_documents)
    for index, row in rows.items():
        shared_keys = Counter(
            document
            for key in _match_keys(row)
            for document in documents_by_key.get(key, ())
            if document not in used
        )
        if shared_keys:
            [(best, _)] = shared_keys.most_common(1)
            matches[index] = best
            used.add(best)
    return matches


def _match_keys(row: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Yield a key for each pair of a row's parts, since two equal parts make two rows one item.

    An empty part counts only in a pair with the title.
    """
    parts = {name: row.get(name) for name in ("title", "published", "text")}
    # Only the last segment is compared, which a wrong base URL does not change.
    parts["url"] = (row.get("url") or "").rstrip("/").rpartition("/")[2]
    for first, second in combinations(parts, 2):
        if first == "title" or (parts[first] and parts[second]):
            yield first, parts[first], second, parts[second]
