"""Routes for exploring a pile, acting on its clusters, and finding more like a document."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from tamis.project import cluster_actions
from tamis.web.routes.documents import DocumentId, Number
from tamis.web.serializers import fields_of, preview, project_state
from tamis.web.state import CurrentState, Who

router = APIRouter()
_LISTED = 30


class Ticked(BaseModel):
    cluster_map: str
    """The name of the survey whose clusters these are."""
    clusters: list[Number]
    label: Number | None = None


@router.get("/explore")
def explore(
    app_state: CurrentState,
    meaning: bool = False,
    clusters: Annotated[int | None, Query(ge=1, le=1_000)] = None,
) -> Any:
    found = app_state.explore_service.cluster_map(meaning, clusters)
    return {name: value for name, value in found.items() if name != "labels"}


@router.post("/explore/first")
def label_first(app_state: CurrentState, body: Ticked) -> Any:
    """These take the place of those that were to come first. With none, all are equal again."""
    documents = _documents(app_state, body)
    with app_state.session.write_transaction():
        cluster_actions.favour(app_state.session.project, documents)
    return {"state": project_state(app_state.session)}


@router.post("/explore/provisional")
def label_provisionally(app_state: CurrentState, who: Who, body: Ticked) -> Any:
    """With no label they are taken back: from these clusters, or with none from all documents."""
    documents = _documents(app_state, body)
    with app_state.session.write_transaction() as annotation_log:
        if body.label is None:
            cluster_actions.take_back(
                app_state.session.project, documents if body.clusters else None
            )
        elif body.label not in annotation_log.class_names:
            raise HTTPException(400, "That class is no longer there. Reload the page.")
        else:
            cluster_actions.label(app_state.session.project, documents, body.label, who.name)
    return {"state": project_state(app_state.session)}


@router.get("/documents/{document}/similar")
def similar(app_state: CurrentState, document: DocumentId) -> Any:
    with app_state.session.read_transaction() as annotation_log:
        fields_of(app_state.session, document)
        source = preview(app_state.session, annotation_log, document, [])
    found = app_state.explore_service.similar(document, _LISTED)
    with app_state.session.read_transaction() as annotation_log:
        results = [
            preview(app_state.session, annotation_log, n, []) | {"score": s}
            for n, s in found.pop("found", ())
        ]
    return found | {"results": results, "source": source}


def _documents(app_state: CurrentState, body: Ticked) -> list[int]:
    if not body.clusters:
        return []
    if (labels := app_state.explore_service.labels_of(body.cluster_map)) is None:
        raise HTTPException(409, "The clusters have changed. Reload the page, and tick them again.")
    return list(np.isin(labels, body.clusters).nonzero()[0].tolist())
