"""Exporting chosen pictures."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from app.api import downloads
from app.api.context import TheCollection
from app.api.schemas import Chosen
from app.api.strict import StrictRoute
from app.pictures.export import Format

router = APIRouter(prefix="/v1", tags=["images"], route_class=StrictRoute)


class Export(Chosen):
    format: Format = "csv"


class Availability(BaseModel):
    unavailable: list[int] = Field(description="Those whose original cannot be reached.")


@router.post("/export", **downloads.EXPORT)
def export_images(chosen: Export, collection: TheCollection) -> Response:
    collection.catalog.require(chosen.ids)
    return downloads.exported(collection, dict.fromkeys(chosen.ids), chosen.format, "selection")


@router.post("/export/check")
def check_originals(chosen: Chosen, collection: TheCollection) -> Availability:
    """What a zip of these would lack."""
    return Availability(unavailable=collection.originals.unavailable(chosen.ids))
