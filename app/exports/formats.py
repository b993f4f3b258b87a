"""The formats of exports, and what each takes and gives."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from app.pictures.schemas import Image
from core.decoding.exif import Box

Format = Literal["csv", "jsonl", "zip", "xmp"]
DatasetFormat = Literal["folders", "coco", "yolo"]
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


class Class(NamedTuple):
    """A concept's pictures, by their ids."""

    name: str
    found: dict[int, list[Sighting]]
    confirmed: set[int]
    wrong: set[int]


class DatasetOptions(NamedTuple):
    format: DatasetFormat
    validation: float = 0.2
    seed: int = 0
    confirmed_only: bool = False
    max_side: int | None = None
    place: bool = False


class Skipped(BaseModel):
    path: str
    reason: str


class SidecarReport(BaseModel):
    created: list[str] = []
    updated: list[str] = []
    unchanged: int = Field(default=0, description="Files that have nothing new to say.")
    without_files: int = Field(default=0, description="Images that lie in no folder.")
    skipped: list[Skipped] = Field(default=[], description="Each was left as it was.")
