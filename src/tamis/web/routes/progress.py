"""Routes for how the work stands: progress, stopping, quality, review and the team."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from tamis.evaluation.intervals import wilson_interval
from tamis.project.active_learning.stopping_rule import ScreeningEvidence, collect_evidence
from tamis.project.agreement import independent_labels, krippendorff_alpha
from tamis.project.annotations import AnnotationLog
from tamis.project.settings import Settings
from tamis.report.stopping_rule import describe_stopping
from tamis.web.auth import issue_token, validate_name
from tamis.web.serializers import judgement_view, preview
from tamis.web.state import CurrentState, Who

router = APIRouter()
_CURVE_POINTS, _CONFLICTS_LISTED = 300, 100


class Invitation(BaseModel):
    name: str


@router.get("/progress")
def progress(app_state: CurrentState) -> Any:
    with app_state.session.read_transaction() as annotation_log:
        sample, settings = annotation_log.sample(), annotation_log.settings
        drawn = Counter(number for document in sample for number in annotation_log.labels[document])
        shares = {n: drawn[n] / max(len(sample), 1) for n in annotation_log.class_names}
        found: dict[str, Any] = {
            "pile": annotation_log.random_order.size,
            "sample": len(sample),
            "shares": {
                n: [share, *wilson_interval(share, len(sample))] for n, share in shares.items()
            },
        }
        if settings.sought is None:
            return found
        evidence, found["curve"] = collect_evidence(annotation_log), _recall_curve(annotation_log)
        name = annotation_log.class_names[settings.sought]
    return found | {"stopping": _stopping(evidence, settings, name)}


@router.get("/quality")
def quality(app_state: CurrentState) -> Any:
    return app_state.classifier_service.quality()


@router.get("/review")
def review(app_state: CurrentState) -> Any:
    """What the audit flags, but for the labels that somebody has already looked at again."""
    found = app_state.classifier_service.suspects()
    with app_state.session.read_transaction() as annotation_log:
        numbers = {name: number for number, name in annotation_log.class_names.items()}
        found["suspects"] = [
            {
                "id": document,
                "suggested": [numbers.get(n) for n in (to if isinstance(to, list) else [to])],
            }
            for document, to in found.get("suspects", ())
            if document in annotation_log.labels
            and not any(
                one.chosen in ("review", "conflict") for one in annotation_log.live[document]
            )
        ]
    return found


@router.get("/team")
def team(app_state: CurrentState) -> Any:
    with app_state.session.read_transaction() as annotation_log:
        people = Counter(
            person
            for live in annotation_log.live.values()
            for person in {j.person for j in live if j.action == "label" and j.source is None}
        )
        invited = app_state.session.project.database.execute("SELECT person FROM tokens")
        people.update({} if app_state.local else {name: 0 for (name,) in invited})
        shared = [list(said.values()) for said in independent_labels(annotation_log)]
        conflicts = [
            preview(app_state.session, annotation_log, document, [])
            | {"votes": list(map(judgement_view, votes))}
            for document, votes in list(annotation_log.conflicts.items())[:_CONFLICTS_LISTED]
        ]
    agreed = sum(len(set(labels)) == 1 for labels in shared)
    agreement = {"alpha": krippendorff_alpha(shared), "shared": len(shared), "agreed": agreed}
    return {"people": people.most_common(), "conflicts": conflicts} | agreement


@router.post("/invite")
def invite(app_state: CurrentState, who: Who, body: Invitation) -> Any:
    if app_state.local or not who.owner:
        raise HTTPException(403, "Only whoever started the app with --host can make links.")
    name = validate_name(body.name)
    return {"name": name, "token": issue_token(app_state.session, name, owner=name == who.name)}


def _recall_curve(annotation_log: AnnotationLog) -> list[tuple[int, int]]:
    """Relevant documents found against documents read, in the order of their first judgements."""
    read = [
        n
        for n in annotation_log.random_order[
            annotation_log.is_judged[annotation_log.random_order]
        ].tolist()
        if n not in annotation_log.skipped
    ]
    read.sort(key=lambda document: annotation_log.live[document][0].id or 0)
    found = [0, *annotation_log.relevant[read].cumsum().tolist()]
    places = sorted({len(read) * step // _CURVE_POINTS for step in range(_CURVE_POINTS + 1)})
    return [(place, found[place]) for place in places]


def _stopping(evidence: ScreeningEvidence, settings: Settings, name: str) -> dict[str, Any]:
    verdict, sentences = describe_stopping(evidence, settings.recall, settings.confidence, name)
    return {
        "reached": evidence.reaches(settings.recall, settings.confidence),
        "claimed": evidence.recall(settings.confidence),
        "verdict": verdict,
        "sentences": sentences,
    }
