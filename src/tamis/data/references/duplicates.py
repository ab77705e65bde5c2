"""Group the records that are the same paper, and keep apart those that are not."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from tamis.data.references.citations import Citation, words_of

# Titles that share a DOI are compared in pairs. So many are a book or a volume of abstracts.
_MOST_TITLES_COMPARED = 30
_MOST_GROUPS_TRIED = 50
_FEWEST_WORDS_LEFT = 6
_SUBTITLE = re.compile(r"[:.?!]\s|\s[-–—]+\s|—|\s[(\[]")
_NOTICE = re.compile(r"^(?:retracted(?: article)?|withdrawn)")
_SMALL_WORDS = {"a", "an", "the", "and", "of"}


class Record(NamedTuple):
    citation: Citation
    text: Hashable
    """Equal for records with the same text. None is like no other."""
    is_paper: bool = True
    """False for a sentence from a paper, say, which is not the same as all others with its DOI."""


def group_papers(records: Sequence[Record], given: Sequence[int | None] = ()) -> list[int]:
    """For each record, the first of its group.

    Records with the same number in `given` are together already. The evidence is then taken from
    the strongest to the weakest: DOI, PMID, title with year and first author, and equal text.
    """
    groups = _Groups(records)
    rows = range(len(records))
    papers = [row for row in rows if records[row].is_paper]
    cited = [one.citation for one in records]
    for bucket in _buckets(range(len(given)), given.__getitem__):
        groups.join_all(bucket)
    for bucket in _buckets(rows, lambda row: None if records[row].text is None else records[row]):
        groups.join_all(bucket)
    for bucket in _buckets(papers, lambda row: cited[row].doi or None):
        _join_by_doi(groups, bucket, cited)
    for bucket in _buckets(papers, lambda row: cited[row].pmid or None):
        groups.join_compatible(bucket)
    for bucket in _buckets(papers, lambda row: _description(cited[row])):
        groups.join_compatible(bucket)
    for bucket in _buckets(rows, lambda row: records[row].text):
        groups.join_compatible(bucket, lambda a, b: _could_share_text(records[a], records[b]))
    return list(map(groups.first, rows))


class _Groups:
    """Disjoint sets of records, each with the DOIs and PMIDs of its members."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._parents = list(range(len(records)))
        self._dois: dict[int, set[Hashable]] = {}
        self._pmids: dict[int, set[Hashable]] = {}
        for row, one in enumerate(records):
            if one.citation.doi:
                self._dois[row] = {one.citation.doi}
            if one.citation.pmid:
                self._pmids[row] = {one.citation.pmid}

    def first(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    def split_doi(self, doi: str, parts: Sequence[Sequence[int]]) -> None:
        """From now on, each part counts as having a DOI of its own."""
        for number, rows in enumerate(parts):
            for first in set(map(self.first, rows)):
                self._dois[first] = self._dois[first] - {doi} | {(doi, number)}

    def join_all(self, rows: Iterable[int]) -> None:
        first, *others = sorted(set(map(self.first, rows)))
        for other in others:
            self._parents[other] = first
            for identifiers in (self._dois, self._pmids):
                if other in identifiers:
                    identifiers.setdefault(first, set()).update(identifiers.pop(other))

    def join_compatible(
        self, rows: Sequence[int], allowed: Callable[[int, int], bool] = lambda *_: True
    ) -> None:
        """Each record joins the earliest of `rows` whose identifiers do not contradict its own."""
        leaders: list[int] = []
        led: dict[Hashable, int] = {}
        for row in rows:
            dois = self._dois.get(self.first(row), set())
            same = [led[doi] for doi in dois if doi in led]
            tried = same + leaders[:_MOST_GROUPS_TRIED]
            found = (one for one in tried if self._compatible(one, row) and allowed(one, row))
            if (leader := next(found, None)) is None:
                leaders.append(row)
                led.update(dict.fromkeys(dois, row))
            else:
                self.join_all([leader, row])

    def _compatible(self, row: int, other: int) -> bool:
        """One paper can have two PMIDs, so those count only where a DOI is missing."""
        ours, theirs = self.first(row), self.first(other)
        for identifiers in (self._dois, self._pmids):
            if ours in identifiers and theirs in identifiers:
                return not identifiers[ours].isdisjoint(identifiers[theirs])
        return True


def _buckets(rows: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """The rows that share a key other than None."""
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for row in rows:
        buckets[key(row)].append(row)
    return [found for value, found in buckets.items() if value is not None and len(found) > 1]


def _join_by_doi(groups: _Groups, rows: list[int], cited: Sequence[Citation]) -> None:
    """The chapters of a book can share a DOI, so the titles must agree too."""
    by_title: dict[str, list[int]] = defaultdict(list)
    for row in rows:
        by_title[_title_key(cited[row].title)].append(row)
    works: list[list[int]] = []
    # The longest comes first, so that "Cancer" cannot link "Cancer: causes" to "Cancer: cures".
    for title in sorted(by_title, key=lambda title: (-len(title), title)):
        alike = by_title[title]
        compared = works if len(by_title) <= _MOST_TITLES_COMPARED else []
        same = [work for work in compared if _is_same_work(cited[work[0]], cited[alike[0]])]
        if len(same) == 1:
            same[0].extend(alike)
        elif title or not works:
            works.append(alike)
        else:
            works.extend([row] for row in alike)
    if len(works) > 1:
        groups.split_doi(cited[rows[0]].doi, works)
    for work in works:
        groups.join_all(work)


def _is_same_work(longer: Citation, shorter: Citation) -> bool:
    """For two records with one DOI, whose titles are not the same letter for letter."""
    if not shorter.title or (shorter.pmid and shorter.pmid == longer.pmid):
        return True
    if longer.author and shorter.author and longer.author != shorter.author:
        return False
    whole, part = _title_words(longer.title), _title_words(shorter.title)
    sections = {_title_key(section) for section in _SUBTITLE.split(longer.title)[:1]}
    # A translation is given in brackets beside the original.
    sections |= set(map(_title_key, re.split(r"[][]", longer.title)))
    cut_off = len(part) > _FEWEST_WORDS_LEFT and whole[: len(part)] == part
    return cut_off or _title_key(shorter.title) in sections or _is_respelt(whole, part)


def _is_respelt(first: list[str], second: list[str]) -> bool:
    """Whether they differ only by a letter here and there in long words, as in tumour and tumor."""
    return len(first) == len(second) and all(
        ours == theirs or _is_one_letter_off(ours, theirs)
        for ours, theirs in zip(first, second, strict=True)
    )


def _is_one_letter_off(first: str, second: str) -> bool:
    longest = max(len(first), len(second))
    if not (5 < longest < 50 and (first + second).isalpha()):
        return False
    blocks = SequenceMatcher(None, first, second).get_matching_blocks()
    return sum(block.size for block in blocks) == longest - 1


def _title_words(title: str) -> list[str]:
    """An article may be left out or added, but the A of vitamin A at the end stays."""
    words = words_of(title)
    return [word for word in words[:-1] if word not in _SMALL_WORDS] + words[-1:]


def _title_key(title: str) -> str:
    return _NOTICE.sub("", " ".join(words_of(title))).replace(" ", "")


def _description(citation: Citation) -> Hashable:
    if not (citation.year and citation.author and (title := _title_key(citation.title))):
        return None
    return title, citation.year, citation.author


def _could_share_text(first: Record, second: Record) -> bool:
    """A title alone, such as "Editorial", is not one paper if the years or the authors differ."""
    ours, theirs = first.citation, second.citation
    if not (first.is_paper and second.is_paper) or ours.abstract or theirs.abstract:
        return True
    pairs = (ours.year, theirs.year), (ours.author, theirs.author)
    return all(one == other or not (one and other) for one, other in pairs)
