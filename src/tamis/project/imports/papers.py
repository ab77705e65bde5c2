"""Match a file's references with a project's, so that each paper is one document."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from tamis.data.cells import as_fields
from tamis.data.column_names import look_up
from tamis.data.references.citations import has_citations, is_bibliographic, read_citations
from tamis.data.references.duplicates import Record, group_papers
from tamis.project import documents
from tamis.project.full_text_search import reindexing
from tamis.project.imports.row_matching import IncomingTable, digest, text_keys
from tamis.project.imports.row_pairs import folded
from tamis.project.store import Project


@dataclass(frozen=True)
class Papers:
    """The project's rows and then the file's, grouped by paper."""

    stored: list[tuple[int, int, int]]
    """The number, the import and the document of each of the project's rows."""
    records: list[Record]
    groups: list[int]
    """The first record of each record's group."""

    def documents(self) -> list[int | None]:
        """For each of the file's rows, a document that has its paper already."""
        count = len(self.stored)
        return [self.stored[first][2] if first < count else None for first in self.groups[count:]]

    def keys(self, keys: Sequence[bytes], numbers: dict[bytes, int]) -> list[bytes]:
        """A key for each of the file's rows, which the rows of a new paper share.

        It is that of their text, unless another paper has that text.
        """
        count, chosen, used = len(self.stored), dict[int, bytes](), set(numbers)
        for row, first in enumerate(self.groups[count:]):
            if first >= count and first not in chosen:
                key, citation = keys[row], self.records[first].citation
                identified = citation.doi or citation.pmid or citation.year or citation.author
                while identified and key in used:
                    key = digest(key.hex() + repr(citation))
                chosen[first] = key
                used.add(key)
        return [
            chosen.get(first, key) for first, key in zip(self.groups[count:], keys, strict=True)
        ]

    def with_documents(self, found: Sequence[int | None], *, given: bool) -> list[int | None]:
        """The document of each of the file's rows, of which some were `found` in another way.

        Known positives that are `given` are also found by a title, which no other DOI may have.
        """
        dois: dict[int | None, set[str]] = defaultdict(set)
        for (_, _, document), record in zip(self.stored, self.records, strict=False):
            dois[document].update(filter(None, [record.citation.doi]))
        chosen = []
        own = self.records[len(self.stored) :]
        for record, other, matched in zip(own, found, self.documents(), strict=True):
            doi = record.citation.doi
            contradicted = bool(doi and dois[other] and doi not in dois[other])
            doubtful = given and (matched is not None or contradicted)
            chosen.append(matched if other is None or doubtful else other)
        return chosen


def match_papers(project: Project, table: IncomingTable, keys: Sequence[bytes]) -> Papers | None:
    """None unless the file or the project has references. `keys` are those of the rows' texts."""
    settings = project.settings()
    columns = [*table.frame.columns, *documents.column_names(project)]
    if settings.goal == "follow" or not has_citations(columns):
        return None
    frame, stored = documents.read_numbered_rows(project, range(project.size()))
    choices = dict(project.database.execute("SELECT id, fields FROM imports"))
    records = list[Record]()
    for batch, rows in groupby(stored, key=lambda row: row[1]):
        part = frame.slice(len(records), len(list(rows)))
        fields = {
            field: [look_up(part.columns, name) or name for name in names]
            for field, names in json.loads(choices[batch]).items()
        }
        texts = text_keys(as_fields(part, fields))
        records += _records(part, texts, describes_papers(project, fields))
    records += _records(table.frame, keys, describes_papers(project, table.fields))
    groups = group_papers(records, [document for _, _, document in stored])
    return Papers(stored, records, groups)


def describes_papers(project: Project, fields: dict[str, list[str]]) -> bool:
    texts = project.settings().columns("text")
    return is_bibliographic([name for field in texts for name in fields.get(field, ())])


def unite(project: Project, papers: Papers, added: dict[int, tuple[int, int]]) -> int:
    """Make each paper one document, which shows a row with an abstract if it has one.

    `added` has the number and the document of each row of the file that was stored. Returns the
    number of documents that were merged into others.
    """
    count = len(papers.stored)
    rows = {place: (number, document) for place, (number, _, document) in enumerate(papers.stored)}
    rows |= {count + row: pair for row, pair in added.items()}
    members: dict[int, list[int]] = defaultdict(list)
    for place in rows:
        members[papers.groups[place]].append(place)
    shown = dict(project.database.execute("SELECT id, row FROM documents"))

    def merit(place: int) -> tuple[bool, bool, bool]:
        (number, document), citation = rows[place], papers.records[place].citation
        return bool(citation.abstract), bool(citation.title), shown[document] == number

    merged = 0
    for places in (some for some in members.values() if len(some) > 1):
        owners = sorted({rows[place][1] for place in places})
        best = rows[max(places, key=merit)][0]
        if len(owners) > 1 or shown[owners[0]] != best:
            _merge(project, owners, best)
            merged += len(owners) - 1
    return merged


def _merge(project: Project, owners: list[int], row: int) -> None:
    """The document that `row` was stored with shows it, and stands for all `owners`.

    No row or judgement changes, and no number is used again: somebody may have one on the screen.
    """
    database, kept = (
        project.database,
        project.query_value("SELECT document FROM rows WHERE id = ?", row),
    )
    query = "SELECT lot, import FROM documents WHERE id = ?"
    places = [database.execute(query, [owner]).fetchone() for owner in owners]
    lot, batch = next((place for place in places if place[0] is not None), places[0])
    database.execute("DELETE FROM merges WHERE document = ?", [kept])
    for other in set(owners) - {kept}:
        database.execute("UPDATE merges SET merged_into = ? WHERE merged_into = ?", [kept, other])
        database.execute("INSERT INTO merges VALUES (?, ?)", [other, kept])
        database.execute("UPDATE documents SET lot = NULL WHERE id = ?", [other])
    with reindexing(project, kept):
        statement = "UPDATE documents SET row = ?, lot = ?, import = ? WHERE id = ?"
        database.execute(statement, [row, lot, batch, kept])
    project.update_settings()


def _records(frame: pl.DataFrame, keys: Sequence[bytes | None], are_papers: bool) -> list[Record]:
    """A paper's text is its title and abstract, whichever of them its file was read for."""
    records = []
    for citation, key in zip(read_citations(frame), keys, strict=True):
        text = folded(citation.title), folded(citation.abstract)
        records.append(Record(citation, text if are_papers and any(text) else key, are_papers))
    return records
