"""Routes for exploring a pile, acting on its clusters, and finding more like a document."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from tamis.project import cluster_actions
from tamis.web.routes.documents import DocumentId, Number
from tamis.web.serializers import fields_of, preview, project_state
from tamis.web.state import InRoom, Who

router = APIRouter()
_LISTED = 30


class Ticked(BaseModel):
    survey: str
    """The name of the survey whose clusters these are."""
    clusters: list[Number]
    label: Number | None = None


@router.get("/explore")
def explore(
    room: InRoom,
    meaning: bool = False,
    clusters: Annotated[int | None, Query(ge=1, le=1_000)] = None,
) -> Any:
    found = room.surveyor.survey(meaning, clusters)
    return {name: value for name, value in found.items() if name != "labels"}


@router.post("/explore/first")
def label_first(room: InRoom, body: Ticked) -> Any:
    """These take the place of those that were to come first. With none, all are equal again."""
    documents = _documents(room, body)
    with room.desk.writing():
        cluster_actions.favour(room.desk.project, documents)
    return {"state": project_state(room.desk)}


@router.post("/explore/provisional")
def label_provisionally(room: InRoom, who: Who, body: Ticked) -> Any:
    """With no label they are taken back: from these clusters, or with none from all documents."""
    documents = _documents(room, body)
    with room.desk.writing() as ledger:
        if body.label is None:
            cluster_actions.take_back(room.desk.project, documents if body.clusters else None)
        elif body.label not in ledger.names:
            raise HTTPException(400, "That class is no longer there. Reload the page.")
        else:
            cluster_actions.label(room.desk.project, documents, body.label, who.name)
    return {"state": project_state(room.desk)}


@router.get("/documents/{document}/similar")
def similar(room: InRoom, document: DocumentId) -> Any:
    with room.desk.reading() as ledger:
        fields_of(room.desk, document)
        source = preview(room.desk, ledger, document, [])
    found = room.surveyor.similar(document, _LISTED)
    with room.desk.reading() as ledger:
        results = [
            preview(room.desk, ledger, n, []) | {"score": s} for n, s in found.pop("found", ())
        ]
    return found | {"results": results, "source": source}


def _documents(room: InRoom, body: Ticked) -> list[int]:
    if not body.clusters:
        return []
    if (labels := room.surveyor.labels_of(body.survey)) is None:
        raise HTTPException(409, "The clusters have changed. Reload the page, and tick them again.")
    return list(np.isin(labels, body.clusters).nonzero()[0].tolist())
