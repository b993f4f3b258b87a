"""Saved concepts."""

from fastapi import APIRouter, Response

from app.api import downloads
from app.api.context import TheCollection
from app.api.schemas import ConceptChange, Concepts, NewConcept, PathId, UpTo
from app.api.strict import StrictRoute
from app.pictures.export import Format
from app.search.records import Concept

router = APIRouter(prefix="/v1/concepts", tags=["concepts"], route_class=StrictRoute)


@router.post("")
def save_concept(concept: NewConcept, collection: TheCollection) -> Concept:
    """Tag the session's matches, now and as pictures arrive. Save again to take in new feedback."""
    return collection.concepts.save(concept.name, concept.session_id)


@router.get("")
def list_concepts(collection: TheCollection) -> Concepts:
    return Concepts(items=collection.concepts.all())


@router.get("/{id}")
def get_concept(id: PathId, collection: TheCollection) -> Concept:
    return collection.concepts.get(id)


@router.patch("/{id}")
def rename_concept(id: PathId, change: ConceptChange, collection: TheCollection) -> Concept:
    return collection.concepts.rename(id, change.name)


@router.delete("/{id}", status_code=204, response_class=Response)
def delete_concept(id: PathId, collection: TheCollection) -> None:
    collection.concepts.delete(id)


@router.get("/{id}/export", **downloads.EXPORT)
def export_concept(
    id: PathId, collection: TheCollection, format: Format = "csv", up_to: UpTo = None
) -> Response:
    tagged = dict.fromkeys(collection.concepts.image_ids(id, up_to))
    return downloads.exported(collection, tagged, format, f"concept-{id}")
