"""The formats of exports, and what each takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from app.pictures.schemas import Image
from core.decoding.exif import Box

Format = Literal["csv", "jsonl", "zip", "xmp"]
DatasetFormat = Literal["folders", "coco", "yolo", "yolo-seg"]
Exported = Mapping[int, Mapping[str, Any] | None]
"""For each picture's id, whatever is known of how it matched: `probability` and MATCH_FIELDS."""

MATCH_FIELDS = ("score", "box", "time", "confirmed", "box_confirmed")
MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson", "zip": "application/zip"}


def suffix(file_format: str) -> str:
    return file_format if file_format in MEDIA_TYPES else f"{file_format}.zip"


class Described(NamedTuple):
    image: Image
    confirmed_concepts: list[str]


class Sighting(NamedTuple):
    box: Box | None
    time: float | None
    drawn: bool = False
    polygons: Sequence[Sequence[tuple[float, float]]] = ()
    probability: float | None = None
    crowd: bool = False


class Class(NamedTuple):
    """A concept's pictures, by their ids."""

    id: int
    name: str
    found: dict[int, list[Sighting]]
    confirmed: set[int]
    wrong: set[int]
    finished: set[int]


Sightings = Callable[[int, Sequence[Class]], list[list[Sighting]]]
"""For a picture's id and the classes that it shows, the objects of each."""


class DatasetOptions(NamedTuple):
    format: DatasetFormat
    validation: float = 0.2
    seed: int = 0
    confirmed_only: bool = False
    max_side: int | None = None
    place: bool = False
    finished_only: bool = False
    outline: bool = True


class Skipped(BaseModel):
    path: str
    reason: str


class SidecarReport(BaseModel):
    created: list[str] = []
    updated: list[str] = []
    unchanged: int = Field(default=0, description="Files that have nothing new to say.")
    without_files: int = Field(default=0, description="Images that lie in no folder.")
    skipped: list[Skipped] = Field(default=[], description="Each was left as it was.")
