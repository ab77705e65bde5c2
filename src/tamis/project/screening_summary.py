"""What happened in a screening: the counts of a PRISMA 2020 flow diagram, and its methods."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tamis.errors import TamisError
from tamis.project.active_learning.stopping_rule import ScreeningEvidence, collect_evidence
from tamis.project.agreement import independent_labels, krippendorff_alpha
from tamis.project.annotations import BULK, REVISED, AnnotationLog
from tamis.project.imports.record_counts import count_records
from tamis.project.reasons import list_reasons, read_document_reasons
from tamis.project.settings import Settings

_REPORTED_SETTINGS = ("recall", "confidence", "overlap", "preset", "encoder", "positive", "goal")
_KNOWN_POSITIVE_IMPORTS = """
    SELECT id FROM imports WHERE (
        id IN (SELECT import FROM judgements WHERE chosen = 'given')
        OR id IN (SELECT import FROM documents WHERE lot IS NULL)
    ) AND id NOT IN (SELECT import FROM documents WHERE lot IS NOT NULL)"""
_WITHDRAWN_REVIEWERS = """
    SELECT count(*) FROM removed_people WHERE withdrawn
    AND person IN (SELECT person FROM judgements WHERE action = 'label' AND import IS NULL)"""


@dataclass(frozen=True)
class FlowCounts:
    """The counts of the flow diagram.

    Every record that was identified is in exactly one of `duplicates`, `removed`, `unread`,
    `skipped`, the two bulk counts and `screened`.
    """

    sources: dict[str, int]
    """The number of records in each file."""
    identified: int
    duplicates: int
    removed: int
    """The records that were removed without having been screened."""
    unread: int
    skipped: int
    bulk_excluded: int
    bulk_included: int
    screened: int
    """The sum of `excluded`, `conflicts`, `included` and `removed_after_screening`."""
    excluded: int
    reasons: dict[str, int]
    """The number of excluded records with each reason. The rest have none."""
    conflicts: int
    included: int
    removed_after_screening: int
    known_elsewhere: int
    """Known relevant papers that were not among the records, and are in no other count."""


@dataclass(frozen=True)
class Interventions:
    """The decisions that reviewers did not make in tamis, or that no longer count."""

    from_files: int
    """The screened records whose present decision came from an imported file."""
    overruled_by_files: int
    """How many of those a reviewer had screened in tamis."""
    overruled_in_bulk: int
    """The records whose decision was replaced by a label given in bulk."""
    removed_included: int
    """How many of the records that were removed after screening had been included."""
    removed_conflicts: int
    """How many of them were in conflict."""
    withdrawn_reviewers: int


@dataclass(frozen=True)
class Agreement:
    """How many records several people screened, and how well they agreed.

    This includes records that were removed later, so that a removal cannot change the figures.
    """

    reviewers: int
    screened_twice: int
    independent: int
    """How many of those had two labels that were given without seeing another."""
    agreed: int
    """How many of the independent ones got the same label from everybody."""
    alpha: float | None


@dataclass(frozen=True)
class ScreeningSummary:
    """All that the screening report states."""

    class_name: str
    settings: Settings
    has_definition: bool
    """Whether the codebook describes the class to find."""
    flow: FlowCounts
    selection: dict[str, int]
    """The number of screened records for each `chosen_by` of their first label."""
    interventions: Interventions
    agreement: Agreement
    evidence: ScreeningEvidence
    changed_settings: list[str]
    """The reported settings that were changed after screening began."""

    @property
    def is_finished(self) -> bool:
        """Whether the target is met or everything is read, with no label left open."""
        flow = self.flow
        is_open = flow.conflicts or self.evidence.second_opinions
        is_left = flow.unread or flow.skipped or flow.bulk_excluded or flow.bulk_included
        if not is_open and not is_left:
            return True
        return self.evidence.allows_stopping(self.settings.recall, self.settings.confidence)


def summarise_screening(log: AnnotationLog) -> ScreeningSummary:
    """Count what happened. Call this in the transaction that read `log`."""
    settings = log.settings
    if settings.positive is None or settings.goal == "follow":
        raise TamisError(
            f"The report is of a screening, and {log.project.name} has no class to find. "
            "Choose one in the app's Settings, or with tamis add --positive."
        )
    full_log = AnnotationLog(log.project, with_removed=True) if log.removed_after.size else log
    screened = _list_screened(full_log)
    evidence = collect_evidence(log)
    return ScreeningSummary(
        class_name=log.class_names[settings.positive],
        settings=settings,
        has_definition=settings.positive in log.codebook,
        flow=_count_flow(log, screened, evidence),
        selection=dict(Counter(_first_selection(full_log, document) for document in screened)),
        interventions=_count_interventions(log, full_log, screened),
        agreement=_measure_agreement(full_log),
        evidence=evidence,
        changed_settings=_find_changed_settings(log),
    )


def _list_screened(log: AnnotationLog) -> list[int]:
    """Return the documents of the pool that have a label or a conflict, other than from bulk."""
    pool = log.random_order
    judged = pool[log.is_judged[pool] & ~log.is_bulk_labelled[pool]].tolist()
    return [document for document in judged if document not in log.skipped]


def _count_flow(log: AnnotationLog, screened: list[int], evidence: ScreeningEvidence) -> FlowCounts:
    """Count the boxes. `screened` includes the documents that were removed afterwards."""
    removed_later = np.fromiter(log.removed_documents.intersection(screened), np.int64)
    pool = np.append(log.random_order, removed_later)
    is_from_feed = log.import_ids == log.settings.feed_import
    known_imports = [row[0] for row in log.project.database.execute(_KNOWN_POSITIVE_IMPORTS)]
    files = count_records(log.project, without=known_imports)
    sources = {file.name: file.records for file in files}
    if feed_items := int(np.count_nonzero(is_from_feed[pool])):
        sources["feeds"] = feed_items
    is_outside = log.is_listed & np.isnan(log.random_keys)
    is_from_known_file = np.isin(log.import_ids, known_imports)
    removed = sum(file.removed for file in files) + int((is_outside & ~is_from_known_file).sum())
    removed -= int(np.count_nonzero(~is_from_feed[removed_later]))

    decided = [document for document in screened if document in log.labels]
    excluded = [document for document in decided if not log.is_relevant[document]]
    reason_counts = Counter(map(read_document_reasons(log).get, excluded))
    reasons = {name: reason_counts[reason] for reason, name in list_reasons(log.project).items()}
    identified = sum(sources.values())
    return FlowCounts(
        sources=sources,
        identified=identified,
        duplicates=identified - removed - pool.size,
        removed=removed,
        unread=evidence.unread,
        skipped=len(log.skipped.intersection(pool.tolist())),
        bulk_excluded=evidence.bulk_excluded,
        bulk_included=evidence.bulk_included,
        screened=len(screened),
        excluded=len(excluded),
        reasons=reasons,
        conflicts=len(screened) - len(decided) - removed_later.size,
        included=len(decided) - len(excluded),
        removed_after_screening=removed_later.size,
        known_elsewhere=int((is_outside & is_from_known_file & log.is_relevant).sum()),
    )


def _count_interventions(
    log: AnnotationLog, full_log: AnnotationLog, screened: list[int]
) -> Interventions:
    """Count what changed the reviewers' decisions. `full_log` also has the removed documents."""
    from_files = [
        document
        for document in screened
        if any(vote.chosen_by in ("imported", REVISED) for vote in log.votes(document))
    ]
    pool = log.random_order
    in_bulk = pool[log.is_bulk_labelled[pool]].tolist()
    removed = log.removed_documents.intersection(screened)
    conflicts = removed & full_log.conflicts.keys()
    return Interventions(
        from_files=len(from_files),
        overruled_by_files=sum(bool(_find_readers(log, document)) for document in from_files),
        overruled_in_bulk=sum(
            any(past.action == "label" and past.chosen_by != BULK for past in log.active[document])
            for document in in_bulk
        ),
        removed_included=int(full_log.is_relevant[list(removed - conflicts)].sum()),
        removed_conflicts=len(conflicts),
        withdrawn_reviewers=log.project.query_value(_WITHDRAWN_REVIEWERS),
    )


def _first_selection(log: AnnotationLog, document: int) -> str:
    """Return how a document first came before a person, or else how its label came."""
    choices = [judgement.chosen_by for judgement in log.active[document]]
    return next((choice for choice in choices if choice != BULK), BULK)


def _find_readers(log: AnnotationLog, document: int) -> set[str]:
    """Return the people who labelled a document in tamis, other than in bulk."""
    return {
        judgement.annotator
        for judgement in log.active[document]
        if judgement.action == "label"
        and judgement.import_id is None
        and judgement.chosen_by != BULK
    }


def _measure_agreement(log: AnnotationLog) -> Agreement:
    readers = [_find_readers(log, document) for document in log.active]
    units = [list(labels.values()) for labels in independent_labels(log)]
    return Agreement(
        reviewers=len(set[str]().union(*readers)),
        screened_twice=sum(len(names) > 1 for names in readers),
        independent=len(units),
        agreed=sum(len(set(labels)) == 1 for labels in units),
        alpha=krippendorff_alpha(units),
    )


def _find_changed_settings(log: AnnotationLog) -> list[str]:
    """Return the reported settings that the history shows were changed after the first label."""
    first_id = next((entry.id for entry in log.judgements if entry.import_id is None), None)
    query = """
        SELECT DISTINCT json_extract(setting.value, '$[0]')
        FROM actions, json_each(row_changes, '$.settings.added') AS setting
        WHERE first_judgement > ? AND row_changes != '{}' AND undone_by IS NULL"""
    changed = {name for (name,) in log.project.database.execute(query, [first_id])}
    return [name for name in _REPORTED_SETTINGS if name in changed]
