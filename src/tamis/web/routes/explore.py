"""Routes for clustering the documents, acting on clusters, and finding similar documents."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from tamis.errors import plural
from tamis.project import cluster_actions
from tamis.project.actions import Outcome
from tamis.project.annotations import AnnotationLog
from tamis.web.schemas import DocumentId, Id, WriteRequest
from tamis.web.serializers import serialize_preview, serialize_state
from tamis.web.state import AppState, CurrentAnnotator, CurrentState

router = APIRouter()
_MAX_SIMILAR = 30


class ClusterRequest(WriteRequest):
    """The clusters that the user has ticked, and optionally a class to give them."""

    map_id: str
    """The clustering that the numbers refer to."""
    clusters: list[Id]
    label: Id | None = None


@router.get("/explore")
def get_cluster_map(
    app: CurrentState,
    meaning: bool = False,
    clusters: Annotated[int | None, Query(ge=1, le=1_000)] = None,
) -> Any:
    """Return the map of clusters, made from embeddings if `meaning` and otherwise from words."""
    result = app.explore.cluster_map(meaning, clusters)
    return {name: value for name, value in result.items() if name != "members"}


@router.post("/explore/first")
def prioritise_clusters(
    app: CurrentState, annotator: CurrentAnnotator, body: ClusterRequest
) -> Any:
    """Have these clusters labelled first, replacing any earlier choice. No clusters clears it."""

    def change(_: AnnotationLog) -> Outcome:
        documents = _cluster_documents(app, body)
        cluster_actions.set_priority_documents(app.session.project, documents)
        if not documents:
            return Outcome("priority clusters", "treating all clusters alike")
        return Outcome("priority clusters", f"putting {plural(len(documents), 'document')} first")

    app.session.run_action(body.actor(annotator), change, ["favoured"])
    return {"state": serialize_state(app.session)}


@router.post("/explore/provisional")
def label_clusters(app: CurrentState, annotator: CurrentAnnotator, body: ClusterRequest) -> Any:
    """Give clusters a provisional label.

    Without a label, theirs are removed. Without clusters too, those of all documents are.
    """
    project = app.session.project

    def change(log: AnnotationLog) -> Outcome:
        documents = _cluster_documents(app, body)
        if body.label is None:
            cluster_actions.remove_provisional_labels(project, documents if body.clusters else None)
            return Outcome("provisional labels", "removing provisional labels")
        if body.label not in log.class_names:
            raise HTTPException(400, "That class is no longer there. Reload the page.")
        cluster_actions.add_provisional_labels(project, documents, body.label, annotator.name)
        count = plural(len(documents), "document")
        name = log.class_names[body.label]
        return Outcome("provisional labels", f"giving {count} the provisional label “{name}”")

    app.session.run_action(body.actor(annotator), change, ["provisional"])
    return {"state": serialize_state(app.session)}


@router.get("/documents/{document}/similar")
def get_similar_documents(
    app: CurrentState, annotator: CurrentAnnotator, document: DocumentId
) -> Any:
    """Return a document's nearest neighbours, with their scores."""
    with app.session.read_transaction() as log:
        source = serialize_preview(app.session, log, document)
    result = app.explore.similar(document, _MAX_SIMILAR)
    neighbours = result.pop("neighbours", ())
    with app.session.read_transaction() as log:
        previews = [
            serialize_preview(app.session, log, neighbour) | {"score": score}
            for neighbour, score in neighbours
        ]
    app.session.record_labels_shown(annotator.name, [entry["id"] for entry in (source, *previews)])
    return result | {"results": previews, "source": source}


def _cluster_documents(app: AppState, body: ClusterRequest) -> list[int]:
    if not body.clusters:
        return []
    documents = app.explore.cluster_members(body.map_id, body.clusters)
    if documents is None:
        raise HTTPException(409, "The clusters have changed. Reload the page, and tick them again.")
    return documents
