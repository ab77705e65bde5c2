"""What happened in a screening: the counts of a PRISMA 2020 flow diagram, and its methods."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tamis.errors import TamisError
from tamis.project.active_learning.stopping_rule import ScreeningEvidence, collect_evidence
from tamis.project.agreement import independent_labels, krippendorff_alpha
from tamis.project.annotations import BULK, AnnotationLog
from tamis.project.imports.record_counts import count_records
from tamis.project.reasons import list_reasons, read_document_reasons
from tamis.project.settings import Settings

_REPORTED_SETTINGS = ("recall", "confidence", "overlap", "preset", "encoder", "positive", "goal")
_KNOWN_POSITIVE_IMPORTS = """
    SELECT id FROM imports WHERE (
        id IN (SELECT import FROM judgements WHERE chosen = 'given')
        OR id IN (SELECT import FROM documents WHERE lot IS NULL)
    ) AND id NOT IN (SELECT import FROM documents WHERE lot IS NOT NULL)"""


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
    unread: int
    skipped: int
    bulk_excluded: int
    bulk_included: int
    screened: int
    """The sum of `excluded`, `conflicts` and `included`."""
    excluded: int
    reasons: dict[str, int]
    """The number of excluded records with each reason. The rest have none."""
    conflicts: int
    included: int
    known_elsewhere: int
    """Known relevant papers that were not among the records, and are in no other count."""


@dataclass(frozen=True)
class Agreement:
    """How many records several people screened, and how well they agreed."""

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
    pool = log.random_order
    judged = pool[log.is_judged[pool] & ~log.is_bulk_labelled[pool]].tolist()
    screened = [document for document in judged if document not in log.skipped]
    evidence = collect_evidence(log)
    return ScreeningSummary(
        class_name=log.class_names[settings.positive],
        settings=settings,
        has_definition=settings.positive in log.codebook,
        flow=_count_flow(log, screened, evidence),
        selection=dict(Counter(_first_selection(log, document) for document in screened)),
        agreement=_measure_agreement(log, screened),
        evidence=evidence,
        changed_settings=_find_changed_settings(log),
    )


def _count_flow(log: AnnotationLog, screened: list[int], evidence: ScreeningEvidence) -> FlowCounts:
    pool = log.random_order
    known_imports = [row[0] for row in log.project.database.execute(_KNOWN_POSITIVE_IMPORTS)]
    files = count_records(log.project, without=known_imports)
    sources = {file.name: file.records for file in files}
    if feed_items := int(np.count_nonzero(log.import_ids[pool] == log.settings.feed_import)):
        sources["feeds"] = feed_items
    is_outside = log.is_listed & np.isnan(log.random_keys)
    is_from_known_file = np.isin(log.import_ids, known_imports)
    removed = sum(file.removed for file in files) + int((is_outside & ~is_from_known_file).sum())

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
        conflicts=len(screened) - len(decided),
        included=len(decided) - len(excluded),
        known_elsewhere=int((is_outside & is_from_known_file & log.is_relevant).sum()),
    )


def _first_selection(log: AnnotationLog, document: int) -> str:
    """Return how a document first came before a person, or else how its label came."""
    choices = [judgement.chosen_by for judgement in log.active[document]]
    return next((choice for choice in choices if choice != BULK), BULK)


def _measure_agreement(log: AnnotationLog, screened: list[int]) -> Agreement:
    readers = [
        {
            judgement.annotator
            for judgement in log.active[document]
            if judgement.action == "label"
            and judgement.import_id is None
            and judgement.chosen_by != BULK
        }
        for document in screened
    ]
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
