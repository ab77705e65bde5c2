"""Routes for progress, the stopping rule, the model's quality, label review and the team."""

from collections import Counter
from typing import Any

from fastapi import APIRouter

from tamis.evaluation.intervals import wilson_interval
from tamis.project.active_learning.stopping_rule import ScreeningEvidence, collect_evidence
from tamis.project.agreement import independent_labels, krippendorff_alpha
from tamis.project.annotations import AnnotationLog
from tamis.project.settings import Settings
from tamis.report.stopping_rule import describe_stopping
from tamis.web.serializers import serialize_judgement, serialize_preview
from tamis.web.state import CurrentState

router = APIRouter()
_CURVE_POINTS = 300
_MAX_CONFLICTS_LISTED = 100


@router.get("/progress")
def get_progress(app: CurrentState) -> Any:
    """Return each class's estimated share and, for the goal "find", the stopping rule's state."""
    with app.session.read_transaction() as log:
        settings = log.settings
        sample = log.random_sample()
        progress: dict[str, Any] = {
            "pool": log.random_order.size,
            "sample": len(sample),
            "shares": _class_shares(log, sample),
        }
        if settings.sought is None:
            return progress
        progress["curve"] = _recall_curve(log)
        evidence = collect_evidence(log)
        class_name = log.class_names[settings.sought]
    progress["stopping"] = _serialize_stopping(evidence, settings, class_name)
    return progress


@router.get("/quality")
def get_quality(app: CurrentState) -> Any:
    """Return the classifier's scores and its learning curve."""
    return app.classifier.quality()


@router.get("/review")
def get_label_issues(app: CurrentState) -> Any:
    """Return the labels that the audit flags, except those that were already reviewed."""
    result = app.classifier.label_issues()
    issues = []
    with app.session.read_transaction() as log:
        class_ids = {name: class_id for class_id, name in log.class_names.items()}
        for document, suggestion in result.get("suspects", ()):
            if document in log.labels and not _was_reviewed(log, document):
                names = suggestion if isinstance(suggestion, list) else [suggestion]
                issues.append({"id": document, "suggested": list(map(class_ids.get, names))})
    return result | {"suspects": issues}


@router.get("/team")
def get_team(app: CurrentState) -> Any:
    """Return inter-annotator agreement and the conflicts."""
    with app.session.read_transaction() as log:
        units = [list(labels.values()) for labels in independent_labels(log)]
        conflicts = [
            serialize_preview(app.session, log, document)
            | {"votes": list(map(serialize_judgement, votes))}
            for document, votes in list(log.conflicts.items())[:_MAX_CONFLICTS_LISTED]
        ]
    return {
        "conflicts": conflicts,
        "alpha": krippendorff_alpha(units),
        "shared": len(units),
        "agreed": sum(len(set(labels)) == 1 for labels in units),
    }


def _class_shares(log: AnnotationLog, sample: list[int]) -> dict[int, list[float]]:
    """Return each class's share of the random sample, followed by the ends of its interval."""
    counts = Counter(class_id for document in sample for class_id in log.labels[document])
    shares = {}
    for class_id in log.class_names:
        share = counts[class_id] / max(len(sample), 1)
        shares[class_id] = [share, *wilson_interval(share, len(sample))]
    return shares


def _was_reviewed(log: AnnotationLog, document: int) -> bool:
    return any(judgement.chosen_by in ("review", "conflict") for judgement in log.active[document])


def _recall_curve(log: AnnotationLog) -> list[tuple[int, int]]:
    """Return points of (documents read, relevant ones found), in the order of first judgements."""
    pool = log.random_order
    judged = pool[log.is_judged[pool]].tolist()
    read = [document for document in judged if document not in log.skipped]
    read.sort(key=lambda document: log.active[document][0].id or 0)
    found = [0, *log.is_relevant[read].cumsum().tolist()]
    counts = sorted({len(read) * step // _CURVE_POINTS for step in range(_CURVE_POINTS + 1)})
    return [(count, found[count]) for count in counts]


def _serialize_stopping(
    evidence: ScreeningEvidence, settings: Settings, class_name: str
) -> dict[str, Any]:
    verdict, sentences = describe_stopping(
        evidence, settings.recall, settings.confidence, class_name
    )
    return {
        "reached": evidence.reaches(settings.recall, settings.confidence),
        "claimed": evidence.recall(settings.confidence),
        "verdict": verdict,
        "sentences": sentences,
    }
