"""What ingestion takes and reports."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal, NamedTuple

from pydantic import BaseModel, Field

from app.storage import files, pictures
from app.storage.database import AnyRow, Connection
from app.storage.files import File
from core.facts.sidecars import Sidecar

Opener = Callable[[], AbstractContextManager[BinaryIO]]


class SidecarFile(NamedTuple):
    sidecar: Sidecar
    open: Opener
    signature: str = ""


@dataclass(frozen=True)
class Incoming:
    """A picture to add: an upload, or a `file` that stays in its folder."""

    name: str
    open: Opener
    size: int
    file: File | None = None
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    sidecars: Sequence[SidecarFile] = ()
    only_if_known: bool = False
    """Pass it over unless a picture has this content."""
    unless_excluded: bool = False
    """Pass it over if the user deleted a picture with this content."""
    was_only_copy: bool = False
    """No other file still holds what this path held before."""
    succeeds: str | None = None
    """The content of the picture that it takes over, as a JPEG does that of its RAW."""

    def overwritten(self, connection: Connection) -> AnyRow | None:
        """The picture that its path held when it was last seen."""
        file = self.file and files.at(connection, self.file.path)
        return pictures.with_id(connection, file.image_id) if file and file.image_id else None

    def is_passed_over(self, connection: Connection, sha256: str) -> bool:
        """For content that no picture has."""
        return self.only_if_known or (
            self.unless_excluded and pictures.is_excluded(connection, sha256)
        )


class Outcome(BaseModel):
    name: str
    status: Literal["added", "duplicate", "sidecar", "failed"]
    id: int | None = None
    error: str | None = None
    warning: str | None = None


class Uploaded(BaseModel):
    items: list[Outcome]


class Trouble(BaseModel):
    name: str
    reason: str


class Progress(BaseModel):
    """A count of the files in folders, as far as indexing has come."""

    active: bool = False
    found: int = Field(default=0, description="New or changed files to index.")
    added: int = 0
    duplicate: int = 0
    failed: int = 0
    updated: int = Field(default=0, description="Files of which only the sidecars changed.")
    unchanged: int = 0
    removed: int = Field(default=0, description="Pictures that went missing.")
    skipped: int = 0
    skipped_because: dict[str, int] = {}
    failures: list[Trouble] = []
    warnings: list[Trouble] = []
    missing_folders: list[str] = Field(default=[], description="Watched, and not there now.")
