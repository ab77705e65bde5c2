"""Deduplicate bibliographic records: group those that are the same paper."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from tamis.data.references.citations import Citation, normalise_words

# Titles that share a DOI are compared in pairs. More than this means a book or proceedings.
_MAX_TITLES_COMPARED = 30
_MAX_GROUPS_TRIED = 50
# A title that was cut short must still have this many words to match the whole one.
_MIN_TRUNCATED_WORDS = 7
_SUBTITLE_START = re.compile(r"[:.?!]\s|\s[-–—]+\s|—|\s[(\[]")
_RETRACTION_PREFIX = re.compile(r"^(?:retracted(?: article)?|withdrawn)")
_STOP_WORDS = {"a", "an", "the", "and", "of"}


class Record(NamedTuple):
    """A row to deduplicate."""

    citation: Citation
    text: Hashable
    """A key that is equal for records with the same text. None matches nothing."""
    is_paper: bool = True
    """False for an excerpt, such as a sentence, which differs from others with the same DOI."""


def group_papers(records: Sequence[Record], known_groups: Sequence[int | None] = ()) -> list[int]:
    """Return each record's group, as the index of the group's first record.

    Records with the same number in `known_groups` start out together. The evidence is then used
    from strongest to weakest: DOI, PMID, title with year and first author, and equal text.
    """
    groups = _DisjointSets(records)
    rows = range(len(records))
    papers = [row for row in rows if records[row].is_paper]
    citations = [record.citation for record in records]
    for bucket in _group_by_key(range(len(known_groups)), known_groups.__getitem__):
        groups.merge(bucket)
    for bucket in _group_by_key(
        rows, lambda row: None if records[row].text is None else records[row]
    ):
        groups.merge(bucket)
    for bucket in _group_by_key(papers, lambda row: citations[row].doi or None):
        _merge_by_doi(groups, bucket, citations)
    for bucket in _group_by_key(papers, lambda row: citations[row].pmid or None):
        groups.merge_compatible(bucket)
    for bucket in _group_by_key(papers, lambda row: _title_year_author_key(citations[row])):
        groups.merge_compatible(bucket)
    for bucket in _group_by_key(rows, lambda row: records[row].text):
        groups.merge_compatible(bucket, lambda a, b: _could_be_duplicates(records[a], records[b]))
    return list(map(groups.find_root, rows))


class _DisjointSets:
    """Union-find over records. A set's root is its first record, and has its DOIs and PMIDs."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._parents = list(range(len(records)))
        self._dois: dict[int, set[Hashable]] = {}
        self._pmids: dict[int, set[Hashable]] = {}
        for row, record in enumerate(records):
            if record.citation.doi:
                self._dois[row] = {record.citation.doi}
            if record.citation.pmid:
                self._pmids[row] = {record.citation.pmid}

    def find_root(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    def split_doi(self, doi: str, parts: Sequence[Sequence[int]]) -> None:
        """Treat each part as having a DOI of its own, so that no later step merges them."""
        for number, rows in enumerate(parts):
            for root in set(map(self.find_root, rows)):
                self._dois[root] = self._dois[root] - {doi} | {(doi, number)}

    def merge(self, rows: Iterable[int]) -> None:
        root, *others = sorted(set(map(self.find_root, rows)))
        for other in others:
            self._parents[other] = root
            for identifiers in (self._dois, self._pmids):
                if other in identifiers:
                    identifiers.setdefault(root, set()).update(identifiers.pop(other))

    def merge_compatible(
        self, rows: Sequence[int], is_allowed: Callable[[int, int], bool] = lambda *_: True
    ) -> None:
        """Merge each record with the earliest of `rows` whose identifiers do not contradict it."""
        leaders: list[int] = []
        leader_by_doi: dict[Hashable, int] = {}
        for row in rows:
            dois = self._dois.get(self.find_root(row), set())
            same_doi = [leader_by_doi[doi] for doi in dois if doi in leader_by_doi]
            candidates = same_doi + leaders[:_MAX_GROUPS_TRIED]
            matches = (
                other
                for other in candidates
                if self._are_compatible(other, row) and is_allowed(other, row)
            )
            leader = next(matches, None)
            if leader is None:
                leaders.append(row)
                leader_by_doi.update(dict.fromkeys(dois, row))
            else:
                self.merge([leader, row])

    def _are_compatible(self, row: int, other: int) -> bool:
        """Compare DOIs, or PMIDs only where a DOI is missing: one paper can have two PMIDs."""
        root = self.find_root(row)
        other_root = self.find_root(other)
        for identifiers in (self._dois, self._pmids):
            if root in identifiers and other_root in identifiers:
                return not identifiers[root].isdisjoint(identifiers[other_root])
        return True


def _group_by_key(rows: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Return each set of two or more rows that share a key other than None."""
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for row in rows:
        buckets[key(row)].append(row)
    return [bucket for value, bucket in buckets.items() if value is not None and len(bucket) > 1]


def _merge_by_doi(groups: _DisjointSets, rows: list[int], citations: Sequence[Citation]) -> None:
    """Merge the rows of one DOI whose titles agree too. The chapters of a book can share a DOI."""
    by_title: dict[str, list[int]] = defaultdict(list)
    for row in rows:
        by_title[_title_key(citations[row].title)].append(row)
    works: list[list[int]] = []
    # The longest comes first, so that "Cancer" cannot link "Cancer: causes" to "Cancer: cures".
    for title in sorted(by_title, key=lambda title: (-len(title), title)):
        same_title = by_title[title]
        compared = works if len(by_title) <= _MAX_TITLES_COMPARED else []
        matches = [
            work for work in compared if _is_same_work(citations[work[0]], citations[same_title[0]])
        ]
        if len(matches) == 1:
            matches[0].extend(same_title)
        elif title or not works:
            works.append(same_title)
        else:
            # A record without a title could be any of the works.
            works.extend([row] for row in same_title)
    if len(works) > 1:
        groups.split_doi(citations[rows[0]].doi, works)
    for work in works:
        groups.merge(work)


def _is_same_work(longer: Citation, shorter: Citation) -> bool:
    """Return whether two records with one DOI but different titles are the same work."""
    if not shorter.title or (shorter.pmid and shorter.pmid == longer.pmid):
        return True
    if longer.author and shorter.author and longer.author != shorter.author:
        return False
    whole = _title_words(longer.title)
    part = _title_words(shorter.title)
    main_title = _SUBTITLE_START.split(longer.title)[0]
    sections = {_title_key(main_title)}
    # A translation is given in brackets beside the original.
    sections |= set(map(_title_key, re.split(r"[][]", longer.title)))
    is_truncated = len(part) >= _MIN_TRUNCATED_WORDS and whole[: len(part)] == part
    return (
        is_truncated or _title_key(shorter.title) in sections or _are_spelling_variants(whole, part)
    )


def _are_spelling_variants(first: list[str], second: list[str]) -> bool:
    """Return whether two titles differ only by single letters in long words: tumour and tumor."""
    return len(first) == len(second) and all(
        word == other or _is_one_letter_off(word, other)
        for word, other in zip(first, second, strict=True)
    )


def _is_one_letter_off(first: str, second: str) -> bool:
    longest = max(len(first), len(second))
    if not (5 < longest < 50 and (first + second).isalpha()):
        return False
    blocks = SequenceMatcher(None, first, second).get_matching_blocks()
    return sum(block.size for block in blocks) == longest - 1


def _title_words(title: str) -> list[str]:
    """Return a title's words without stop words. The last always stays, as in "vitamin A"."""
    words = normalise_words(title)
    return [word for word in words[:-1] if word not in _STOP_WORDS] + words[-1:]


def _title_key(title: str) -> str:
    return _RETRACTION_PREFIX.sub("", " ".join(normalise_words(title))).replace(" ", "")


def _title_year_author_key(citation: Citation) -> Hashable:
    if not (citation.year and citation.author):
        return None
    title = _title_key(citation.title)
    return (title, citation.year, citation.author) if title else None


def _could_be_duplicates(first: Record, second: Record) -> bool:
    """Return whether two records with equal text may be merged.

    A title alone, such as "Editorial", is not enough if the years or the authors differ.
    """
    left, right = first.citation, second.citation
    if not (first.is_paper and second.is_paper) or left.abstract or right.abstract:
        return True
    years_differ = left.year and right.year and left.year != right.year
    authors_differ = left.author and right.author and left.author != right.author
    return not (years_differ or authors_differ)
