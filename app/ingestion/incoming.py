"""What ingestion takes and reports."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal, NamedTuple

from pydantic import BaseModel

from app.storage import files, pictures
from app.storage.database import AnyRow, Connection
from app.storage.files import File
from core.facts.sidecars import Sidecar

Opener = Callable[[], AbstractContextManager[BinaryIO]]
Status = Literal["added", "duplicate", "replaced", "sidecar", "failed"]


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
    external_id: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    given_name: str | None = None
    is_listed: bool = False
    """It is a row of a manifest."""
    indexed_as: str | None = None
    """The hash of a file that has not changed since, which then need not be read."""
    sidecars: Sequence[SidecarFile] = ()
    only_if_known: bool = False
    """Pass it over unless a picture has this content."""
    unless_excluded: bool = False
    """Pass it over if the user deleted a picture with this content."""
    was_only_copy: bool = False
    """No other file still holds what this path held before."""
    succeeds: str | None = None
    """The content of the picture that it takes over, as a JPEG does that of its RAW."""
    may_succeed: str | None = None
    """The same, if it looks like that picture."""

    def failed(self, error: str) -> "Outcome":
        return Outcome(name=self.name, status="failed", external_id=self.external_id, error=error)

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
    status: Status
    id: int | None = None
    external_id: str | None = None
    error: str | None = None
    warning: str | None = None


class Uploaded(BaseModel):
    items: list[Outcome]
