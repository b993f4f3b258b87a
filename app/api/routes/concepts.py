"""Saved concepts."""

from fastapi import APIRouter, Response

from app.api import downloads
from app.api.context import TheService
from app.api.schemas import Concepts, NewConcept, PathId
from app.search.export import Format
from app.search.records import Concept

router = APIRouter(prefix="/v1/concepts", tags=["concepts"])


@router.post("")
def save_concept(concept: NewConcept, service: TheService) -> Concept:
    """Tag the session's matches, now and as pictures arrive. Save again to take in new feedback."""
    return service.concepts.save(concept.name, concept.session_id)


@router.get("")
def list_concepts(service: TheService) -> Concepts:
    return Concepts(items=service.concepts.all())


@router.get("/{id}")
def get_concept(id: PathId, service: TheService) -> Concept:
    return service.concepts.get(id)


@router.delete("/{id}", status_code=204, response_class=Response)
def delete_concept(id: PathId, service: TheService) -> None:
    service.concepts.delete(id)


@router.get("/{id}/export", **downloads.EXPORT)
def export_concept(id: PathId, service: TheService, format: Format = "csv") -> Response:
    tagged = dict.fromkeys(service.concepts.image_ids(id))
    return downloads.exported(service, tagged, format, f"concept-{id}")
