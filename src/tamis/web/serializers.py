"""A project, a document and a judgement, as the pages get them."""

from typing import Any

from fastapi import HTTPException

from tamis.data.cells import value_as_text
from tamis.data.column_names import LABEL_NAME, normalise_name
from tamis.data.name_hints import name_hint
from tamis.errors import shortened
from tamis.project.annotations import AnnotationLog, Judgement
from tamis.project.documents import read_document
from tamis.project.session import Session

_MOST_CHARACTERS, _MOST_DETAILS, _PREVIEW = 200_000, 30, 220


def project_state(session: Session, since: int = -1) -> dict[str, Any]:
    """Classes and settings are left out if the page has them from the revision `since`."""
    with session.read_transaction() as annotation_log:
        settings = annotation_log.settings
        state: dict[str, Any] = {
            "revision": annotation_log.revision,
            "documents": annotation_log.size,
            "labelled": len(annotation_log.labels),
            "skipped": len(annotation_log.skipped),
            "conflicts": len(annotation_log.conflicts),
            "favoured": annotation_log.favoured().size,
            "provisional": len(annotation_log.provisional)
            - len(annotation_log.provisional.keys() & annotation_log.labels),
            "counts": +annotation_log.counts,
            "status": session.retrainer.status,
            "judgements": annotation_log.latest,
            "learnt": session.retrainer.latest.version[1],
        }
        if since != annotation_log.revision:
            state["classes"] = [
                {"id": n, "name": name} for n, name in annotation_log.class_names.items()
            ]
            state["settings"] = vars(settings) | {"random_share": settings.share_at_random}
    evidence = session.retrainer.latest.evidence
    reached = evidence is not None and evidence.reaches(settings.recall, settings.confidence)
    return state | {"reached": reached and settings.sought is not None}


def document_view(session: Session, document: int | None, *, blind: bool) -> dict[str, Any] | None:
    """If `blind`, nothing shows what anybody has said of it."""
    if document is None:
        return None
    with session.read_transaction() as annotation_log:
        fields, cells = fields_of(session, document)
        texts = _text_fields(annotation_log)
        view: dict[str, Any] = {
            "id": document,
            "texts": [[name, fields[name][:_MOST_CHARACTERS]] for name in texts],
            "cut": any(len(fields[name]) > _MOST_CHARACTERS for name in texts),
        }
        cells = {name: text for name, text in fields.items() if name not in texts} | cells
        shown = {name: _detail(cell) for name, cell in cells.items() if not _tells_label(name)}
        view["details"] = [pair for pair in shown.items() if pair[1]][:_MOST_DETAILS]
        if not blind:
            view["classes"] = annotation_log.labels.get(document)
            view["judgements"] = list(map(judgement_view, annotation_log.live.get(document, ())))
        return view


def preview(
    session: Session, annotation_log: AnnotationLog, document: int, words: list[str]
) -> dict[str, Any]:
    """A line for a list: the start of a document, and the place where one of `words` is."""
    fields = fields_of(session, document)[0]
    first, *others = [
        t for name in _text_fields(annotation_log) if (t := fields[name].strip())
    ] or [""]
    title, rest = (first, " ".join(others)) if others else ("", first)
    lowered = rest[:_MOST_CHARACTERS].lower()
    at = min((at for word in words if (at := lowered.find(word.lower()[:6])) >= 0), default=0)
    start = (rest.find(" ", at - 60, at) + 1 or at - 60) if at > 80 else 0
    text = ("…" if start else "") + shortened(rest[start:], _PREVIEW)
    label = annotation_log.labels.get(document)
    said = {"classes": label, "provisional": annotation_log.provisional_name(document)}
    return {"id": document, "title": shortened(title, _PREVIEW), "text": text} | said


def judgement_view(one: Judgement) -> dict[str, Any]:
    return {
        name: getattr(one, name)
        for name in ("person", "time", "action", "classes", "chosen", "note")
    }


def fields_of(session: Session, document: int) -> tuple[dict[str, str], dict[str, Any]]:
    if (found := read_document(session.project, document)) is None:
        raise HTTPException(404, f"There is no document {document}.")
    return found


def _text_fields(annotation_log: AnnotationLog) -> list[str]:
    """A title comes first, wherever the file had it."""
    return sorted(
        annotation_log.settings.columns("text"), key=lambda name: name_hint(name) != "heading"
    )


def _tells_label(name: str) -> bool:
    """Earlier decisions would sway the reader."""
    marks = LABEL_NAME, "included", "prediction", "probability", "confidence"
    return any(mark in normalise_name(name) for mark in marks)


def _detail(cell: Any) -> str:
    items = cell if isinstance(cell, list) else [cell]
    return shortened("; ".join(value_as_text(item) or "" for item in items).strip(), 2_000)
