"""Exporting chosen pictures and datasets, and writing sidecars."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from app.api import downloads
from app.api.context import TheCaller, TheCollection
from app.api.routing import READ, WRITE, Routes
from app.api.schemas import Chosen, IdList, UpTo
from app.exports.formats import DatasetFormat, DatasetOptions, Format, SidecarReport
from app.fields import Request
from app.filter import Filter
from core.exports.naming import Naming

route = Routes("images")


class Export(Chosen):
    format: Format = "csv"
    place: bool | None = Field(None, description=downloads.PLACE_HELP)


class SidecarRequest(Request):
    filter: Filter | None = None
    naming: Naming = Field(
        "auto", description="`full` is IMG.CR2.xmp, and `stem` IMG.xmp: with `auto`, for RAW files."
    )
    dry_run: bool = Field(False, description="Only say what would be written.")
    rewrite: bool = Field(
        False, description="Write again the keywords that other programs have taken out."
    )


class Availability(BaseModel):
    unavailable: list[int] = Field(description="Those whose original cannot be reached.")


@route("POST /v1/export", READ, **downloads.EXPORT)
def export_images(chosen: Export, collection: TheCollection) -> Response:
    collection.catalog.require(chosen.ids)
    chunks = collection.exports.stream(dict.fromkeys(chosen.ids), chosen.format, place=chosen.place)
    return downloads.exported(chunks, chosen.format, "selection")


@route("POST /v1/export/check", READ)
def check_originals(chosen: Chosen, collection: TheCollection) -> Availability:
    """What a zip of these would lack."""
    return Availability(unavailable=collection.originals.unavailable(chosen.ids))


@route("GET /v1/export/dataset", READ, **downloads.documented("application/zip"))
def export_dataset(
    collection: TheCollection,
    caller: TheCaller,
    concepts: IdList,
    format: DatasetFormat = "folders",
    validation: Annotated[float, Query(ge=0, lt=1, description="The share kept for it.")] = 0.2,
    seed: Annotated[int, Query(ge=0, description="Of the split.")] = 0,
    confirmed_only: Annotated[bool, Query(description="Leave guessed pictures out.")] = False,
    finished_only: Annotated[bool, Query(description="Leave unfinished pictures out.")] = False,
    outline: Annotated[bool, Query(description="False is quick: one rough box a picture.")] = True,
    max_side: Annotated[int | None, Query(ge=1, description="Shrink the pictures to it.")] = None,
    up_to: UpTo = None,
    place: downloads.WithPlace = None,
) -> Response:
    """The concepts with these ids as a set to train on, with the pictures judged wrong."""
    options = DatasetOptions(
        format, validation, seed, confirmed_only, max_side, bool(place), finished_only, outline
    )
    chunks = collection.dataset(list(map(int, concepts.split(","))), up_to, options, caller)
    return downloads.exported(chunks, format, "dataset")


@route("POST /v1/sidecars", WRITE)
def write_sidecars(asked: SidecarRequest, collection: TheCollection) -> SidecarReport:
    """Merge labels into XMP sidecars beside the originals, in the server's folders."""
    ids = collection.listing.ids(collection.current.view(), asked.filter).tolist()
    return collection.exports.write_sidecars(
        ids, asked.naming, dry_run=asked.dry_run, rewrite=asked.rewrite
    )
