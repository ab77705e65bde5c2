"""Deduplicating a file's references against a project's, so that each paper is one document."""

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
from tamis.project.documents import FieldMapping, RowRef
from tamis.project.full_text_search import reindex
from tamis.project.imports.column_groups import IncomingTable
from tamis.project.keys import hash_text, normalise_text, text_keys
from tamis.project.store import Project


@dataclass(frozen=True)
class PaperGroups:
    """The records of the project's rows, followed by those of the file's, grouped by paper."""

    stored: list[RowRef]
    """The project's rows."""
    records: list[Record]
    groups: list[int]
    """For each record, the index of the first record of the same paper."""

    def existing_documents(self) -> list[int | None]:
        """Return the document that already holds the paper of each of the file's rows, if any."""
        stored_count = len(self.stored)
        return [
            self.stored[first].document if first < stored_count else None
            for first in self.groups[stored_count:]
        ]

    def document_keys(
        self, keys: Sequence[bytes], document_by_key: dict[bytes, int]
    ) -> list[bytes]:
        """Return a document key for each of the file's rows. The rows of a new paper share one.

        It is the first row's text key, hashed again with its citation if another paper has it.
        """
        stored_count = len(self.stored)
        file_groups = self.groups[stored_count:]
        group_keys: dict[int, bytes] = {}
        used_keys = set(document_by_key)
        for first, key in zip(file_groups, keys, strict=True):
            if first >= stored_count and first not in group_keys:
                citation = self.records[first].citation
                has_identity = citation.doi or citation.pmid or citation.year or citation.author
                while has_identity and key in used_keys:
                    key = hash_text(key.hex() + repr(citation))
                group_keys[first] = key
                used_keys.add(key)
        return [group_keys.get(first, key) for first, key in zip(file_groups, keys, strict=True)]

    def resolve_documents(
        self, other_matches: Sequence[int | None], *, known_positives: bool
    ) -> list[int | None]:
        """Return the document of each of the file's rows: from `other_matches`, or by its paper.

        Known positives may have been matched by title alone. For them the match by paper comes
        first, and a match with a document that has a different DOI is dropped.
        """
        dois: dict[int | None, set[str]] = defaultdict(set)
        for ref, record in zip(self.stored, self.records, strict=False):
            if record.citation.doi:
                dois[ref.document].add(record.citation.doi)
        resolved = []
        file_records = self.records[len(self.stored) :]
        rows = zip(file_records, other_matches, self.existing_documents(), strict=True)
        for record, other, by_paper in rows:
            doi = record.citation.doi
            has_other_doi = bool(doi and dois[other] and doi not in dois[other])
            is_unreliable = known_positives and (by_paper is not None or has_other_doi)
            resolved.append(by_paper if other is None or is_unreliable else other)
        return resolved


def match_papers(
    project: Project, table: IncomingTable, keys: Sequence[bytes]
) -> PaperGroups | None:
    """Group the project's rows and the table's by paper, or return None if none is a reference.

    `keys` are the text keys of the table's rows.
    """
    columns = [*table.frame.columns, *documents.column_names(project)]
    if project.settings().goal == "follow" or not has_citations(columns):
        return None
    frame, refs = documents.read_rows_with_refs(project, range(project.size()))
    mappings = dict(project.database.execute("SELECT id, fields FROM imports"))
    records: list[Record] = []
    for import_id, import_refs in groupby(refs, key=lambda ref: ref.import_id):
        rows = frame.slice(len(records), len(list(import_refs)))
        fields = {
            field: [look_up(rows.columns, name) or name for name in names]
            for field, names in json.loads(mappings[import_id]).items()
        }
        import_keys = text_keys(as_fields(rows, fields))
        records += _to_records(rows, import_keys, _has_paper_text(project, fields))
    records += _to_records(table.frame, keys, _has_paper_text(project, table.fields))
    groups = group_papers(records, [ref.document for ref in refs])
    return PaperGroups(refs, records, groups)


def merge_duplicate_papers(
    project: Project, papers: PaperGroups, new_row_ids: dict[int, int], row_documents: Sequence[int]
) -> int:
    """Make each paper one document, whose main row has an abstract if any of its rows has.

    `new_row_ids` maps the file's stored rows to their ids, and `row_documents` has the document of
    each of its rows. Returns the number of documents that were merged into others.
    """
    rows = {index: (ref.id, ref.document) for index, ref in enumerate(papers.stored)}
    for row, row_id in new_row_ids.items():
        rows[len(papers.stored) + row] = row_id, row_documents[row]
    members: dict[int, list[int]] = defaultdict(list)
    removed = project.removed_documents()
    for index, (_, document) in rows.items():
        if document not in removed:
            members[papers.groups[index]].append(index)
    main_row_ids = dict(project.database.execute("SELECT id, row FROM documents"))

    def preference(index: int) -> tuple[bool, bool, bool]:
        citation = papers.records[index].citation
        row_id, document = rows[index]
        is_main_row = main_row_ids[document] == row_id
        return bool(citation.abstract), bool(citation.title), is_main_row

    merged_count = 0
    for indices in members.values():
        if len(indices) == 1:
            continue
        document_ids = sorted({rows[index][1] for index in indices})
        best_row_id, _ = rows[max(indices, key=preference)]
        if len(document_ids) > 1 or main_row_ids[document_ids[0]] != best_row_id:
            _merge_documents(project, document_ids, best_row_id)
            merged_count += len(document_ids) - 1
    return merged_count


def _has_paper_text(project: Project, fields: FieldMapping) -> bool:
    text_fields = project.settings().columns("text")
    return is_bibliographic([name for field in text_fields for name in fields.get(field, ())])


def _merge_documents(project: Project, document_ids: list[int], main_row_id: int) -> None:
    """Merge documents into the one that `main_row_id` was stored with, and make that its main row.

    No row or judgement changes and no id is reused, since an annotator may have one on screen.
    """
    database = project.database
    kept = project.query_value("SELECT document FROM rows WHERE id = ?", main_row_id)
    # The merged document takes the place of the oldest one that is in the pool.
    query = "SELECT lot, import FROM documents WHERE id = ?"
    entries = [database.execute(query, [document]).fetchone() for document in document_ids]
    random_key, import_id = next((entry for entry in entries if entry[0] is not None), entries[0])
    database.execute("DELETE FROM merges WHERE document = ?", [kept])
    for other in set(document_ids) - {kept}:
        database.execute("UPDATE merges SET merged_into = ? WHERE merged_into = ?", [kept, other])
        database.execute("INSERT INTO merges VALUES (?, ?)", [other, kept])
        database.execute("UPDATE documents SET lot = NULL WHERE id = ?", [other])
    with reindex(project, kept):
        statement = "UPDATE documents SET row = ?, lot = ?, import = ? WHERE id = ?"
        database.execute(statement, [main_row_id, random_key, import_id, kept])
    project.bump_revision()


def _to_records(
    frame: pl.DataFrame, keys: Sequence[bytes | None], are_papers: bool
) -> list[Record]:
    """A paper is compared by its title and abstract, whichever of them its import read as text."""
    records = []
    for citation, key in zip(read_citations(frame), keys, strict=True):
        text = normalise_text(citation.title), normalise_text(citation.abstract)
        records.append(Record(citation, text if are_papers and any(text) else key, are_papers))
    return records
