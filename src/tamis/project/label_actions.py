"""The actions that store judgements (a label, a skip, a note, many labels), and their reversal.

Each function returns an `Outcome`, and is meant to be run by `run_action`.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tamis.errors import TamisError
from tamis.project.actions import Action, Actor, Outcome, was_made_after
from tamis.project.annotations import (
    BLIND_CHOICES,
    BULK,
    CORRECTION,
    OVERRULING_CHOICES,
    AnnotationLog,
    Judgement,
    Label,
    record_judgement,
    record_judgements,
)
from tamis.project.people import require_member
from tamis.project.reasons import attach_reason
from tamis.project.reservations import release, release_documents, reserve
from tamis.project.store import Project

SINGLE_JUDGEMENT_KINDS = ("label", "skip", "note")
"""The kinds of action that store one judgement, and are reversed by `reverse_judgement`."""
_PAGES_WITH_LABELS = ("history", *OVERRULING_CHOICES)


class StaleViewError(TamisError):
    """A judgement was made without knowledge of a newer one, and was not stored."""


@dataclass(frozen=True)
class Decision:
    """An annotator's label for one document, or a skip if `classes` is None."""

    document: int
    classes: Sequence[int] | None
    chosen_by: str | None = None
    """Where they found the document. None means that it was assigned to them."""
    note: str = ""
    seen: int | None = None
    """The id of the newest judgement that their page knew of when it showed the document."""
    reason: int | None = None
    """The id of their reason for excluding the document."""


def store_decision(
    project: Project, log: AnnotationLog, actor: Actor, decision: Decision
) -> Outcome:
    """Store a label or a skip, and release the document's reservation."""
    require_member(project, actor.person)
    document = _require_document(log, decision.document)
    label = None if decision.classes is None else _require_label(log, decision.classes)
    if vote := _find_unseen_vote(project, log, actor, decision):
        giver = "you" if vote.annotator == actor.person else vote.annotator
        raise StaleViewError(
            f"Your label was not saved: meanwhile {giver} gave this document "
            f"{describe_judgement(log, vote)}. Label it again to replace that."
        )
    reservation = release(project, document, actor.person)
    chosen_by, target_class = _selection(log, actor.person, document, decision, reservation)
    judgement = Judgement(
        id=None,
        document=document,
        annotator=actor.person,
        time=0,
        action="skip" if label is None else "label",
        classes=label or (),
        chosen_by=chosen_by,
        target_class=target_class,
        note=decision.note.strip(),
        request_id=actor.request_id,
    )
    record_judgement(project, judgement)
    description = describe_judgement(log, judgement)
    if decision.reason is not None:
        description += f" with the reason “{attach_reason(log, label, decision.reason)}”"
    if label is not None and document in log.conflicts and chosen_by in OVERRULING_CHOICES:
        description = f"settling a conflict with {description}"
    return Outcome(judgement.action, description)


def store_note(
    project: Project, log: AnnotationLog, actor: Actor, document: int, note: str
) -> Outcome:
    """Replace the actor's note on a document, leaving its label alone. An empty note deletes."""
    require_member(project, actor.person)
    document = _require_document(log, document)
    note = note.strip()
    earlier = log.notes.get(document, {}).get(actor.person)
    if note == (earlier.note if earlier else ""):
        return Outcome()
    if earlier and was_made_after(project, earlier.id or 0, actor):
        raise StaleViewError("Your note was not saved: you have written a newer one elsewhere.")
    judgement = Judgement(None, document, actor.person, 0, "note", (), "history", note=note)
    record_judgement(project, judgement)
    verb = "adding" if earlier is None else "editing"
    return Outcome("note", f"{verb if note else 'deleting'} a note")


def store_bulk_label(
    project: Project,
    log: AnnotationLog,
    actor: Actor,
    documents: Sequence[int],
    classes: Sequence[int],
    seen: int | None = None,
) -> Outcome:
    """Give many documents one label, which replaces their earlier votes.

    Such labels are neither random draws nor blind votes. The answer's "labelled" counts them.
    `seen` is as in `Decision`.
    """
    require_member(project, actor.person)
    label = _require_label(log, classes)
    targets = dict.fromkeys(_require_document(log, document) for document in documents)
    answer = {"labelled": len(targets)}
    if not targets:
        return Outcome(answer=answer)
    for document in targets.keys() & log.active.keys():
        decision = Decision(document, label, BULK, seen=seen)
        if vote := _find_unseen_vote(project, log, actor, decision):
            raise StaleViewError(
                f"Nothing was labelled: meanwhile {vote.annotator} gave one of these documents "
                f"{describe_judgement(log, vote)}. Label them again to replace that."
            )
    template = Judgement(None, 0, actor.person, 0, "label", label, BULK)
    record_judgements(project, template, [(document, label) for document in targets])
    release_documents(project, list(targets))
    count = "1 document" if len(targets) == 1 else f"{len(targets):,} documents"
    return Outcome("bulk label", f"labelling {count} {_quote_label(log, label)}", answer=answer)


def reverse_judgement(project: Project, log: AnnotationLog, action: Action) -> dict[str, Any]:
    """Check that a label, a skip or a note can be taken back, and say what it was.

    If the document had been assigned to the annotator, they get it again.
    """
    judgement = find_judgement(log, action.first_judgement)
    if judgement is None:
        raise TamisError("Its document, its class or its author has been removed.")
    details = {"document": judgement.document, "chosen": judgement.chosen_by}
    if judgement.action == "note":
        return details
    _require_not_replaced(log, judgement)
    if judgement.chosen_by in BLIND_CHOICES:
        is_from_current_pool = action.first_judgement > log.pool_grew_after
        chosen_by = judgement.chosen_by if is_from_current_pool else "earlier"
        reserve(project, judgement.document, action.person, chosen_by, judgement.target_class)
    classes = judgement.classes if judgement.action == "label" else None
    return details | {"classes": classes, "note": judgement.note}


def find_judgement(log: AnnotationLog, judgement_id: int) -> Judgement | None:
    """Return the judgement with this id, unless the log lacks it."""
    index = bisect_left(log.judgements, judgement_id, key=lambda judgement: judgement.id or 0)
    candidates = log.judgements[index : index + 1]
    return candidates[0] if candidates and candidates[0].id == judgement_id else None


def describe_judgement(log: AnnotationLog, judgement: Judgement) -> str:
    """Return a label or a skip in words, such as "the label “relevant”"."""
    if judgement.action == "skip":
        return "a skip"
    return f"the label {_quote_label(log, judgement.classes)}"


def _quote_label(log: AnnotationLog, label: Label) -> str:
    names = ", ".join(log.all_class_names[class_id] for class_id in label)
    return f"“{names or 'no class'}”"


def _require_document(log: AnnotationLog, document: int) -> int:
    """Return the document, or the one that it was merged into."""
    if not 0 <= document < log.is_judged.size:
        raise TamisError(f"There is no document {document}. Reload the page.")
    if document in log.removed_documents:
        raise TamisError("That document has been removed from the project, so nothing was saved.")
    return log.merged_documents.get(document, document)


def _require_label(log: AnnotationLog, classes: Sequence[int]) -> Label:
    class_ids = {log.merged_classes.get(class_id, class_id) for class_id in classes}
    has_valid_size = log.settings.multi_label or len(class_ids) == 1
    if class_ids - log.class_names.keys() or not has_valid_size:
        raise TamisError("Choose one of the project's classes. Reload if they have changed.")
    return tuple(sorted(class_ids))


def _selection(
    log: AnnotationLog,
    annotator: str,
    document: int,
    decision: Decision,
    reservation: tuple[str, int | None] | None,
) -> tuple[str, int | None]:
    """Return the `chosen_by` and the target class with which a decision is stored."""
    has_other_votes = any(vote.annotator != annotator for vote in log.votes(document))
    if decision.chosen_by in _PAGES_WITH_LABELS and has_other_votes:
        # They saw the others' labels, so theirs is a correction even if it was assigned to them.
        return CORRECTION if decision.chosen_by == "history" else decision.chosen_by, None
    return reservation or (decision.chosen_by or "history", None)


def _find_unseen_vote(
    project: Project, log: AnnotationLog, actor: Actor, decision: Decision
) -> Judgement | None:
    """Return a different vote that a decision would replace, and that its maker did not know of."""
    if decision.classes is None:
        return None
    for vote in reversed(log.votes(decision.document)):
        was_seen = decision.seen is not None and (vote.id or 0) <= decision.seen
        if was_seen or set(vote.classes) == set(decision.classes):
            continue
        if vote.annotator == actor.person:
            # Of a person's own labels the one made last wins, in whatever order they arrive.
            if was_made_after(project, vote.id or 0, actor):
                return vote
        elif decision.seen is not None and decision.chosen_by in _PAGES_WITH_LABELS:
            # A blind vote replaces nobody else's. If it differs, the result is a conflict.
            return vote
    return None


def _require_not_replaced(log: AnnotationLog, judgement: Judgement) -> None:
    """Refuse to undo a label that a later one has replaced, since that would change nothing."""
    if judgement.action != "label":
        return
    for later in log.active.get(judgement.document, ()):
        if (later.id or 0) <= (judgement.id or 0) or later.action != "label":
            continue
        if later.annotator == judgement.annotator or later.chosen_by in OVERRULING_CHOICES:
            raise TamisError(
                f"{later.annotator} has since given that document "
                f"{describe_judgement(log, later)}. To change that, open it in History."
            )
