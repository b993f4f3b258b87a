"""What exports take and give."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from app.pictures.records import Image

Format = Literal["csv", "jsonl", "zip", "xmp"]
Exported = Mapping[int, Mapping[str, Any] | None]
"""For each picture's id, whatever is known of how it matched: any of MATCH_FIELDS."""

MATCH_FIELDS = ("score", "box", "time", "confirmed", "box_confirmed")
MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson", "zip": "application/zip"}


def suffix(file_format: str) -> str:
    return file_format if file_format in MEDIA_TYPES else f"{file_format}.zip"


class Described(NamedTuple):
    image: Image
    confirmed_concepts: list[str]


class Skipped(BaseModel):
    path: str
    reason: str


class SidecarReport(BaseModel):
    created: list[str] = []
    updated: list[str] = []
    unchanged: int = Field(0, description="Files whose keywords were all there already.")
    without_files: int = Field(0, description="Uploads and imported codes, which lie in no folder.")
    skipped: list[Skipped] = Field([], description="Each was left as it was.")
