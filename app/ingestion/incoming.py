"""What ingestion takes and reports."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal, NamedTuple

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from app.storage.files import File
from core.facts.sidecars import Sidecar

Opener = Callable[[], AbstractContextManager[BinaryIO]]
Status = Literal["added", "duplicate", "replaced", "sidecar", "failed"]
Wanted = Literal["always", "unless_deleted", "if_known"]
"""Whether bytes that no picture has are added. A watcher leaves out what the user deleted, and a
scan places all known bytes before any others."""


class SidecarFile(NamedTuple):
    sidecar: Sidecar
    open: Opener
    signature: str = ""


class Labels(NamedTuple):
    """What an upload or a manifest says of a file. None where it says nothing."""

    external_id: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    name: str | None = None
    from_manifest: bool = False
    facts: Mapping[str, Any] = {}
    """As `ChosenFacts.facts` gives them."""


_NO_LABELS = Labels()


@dataclass(frozen=True)
class Incoming:
    """A picture to add: an upload, or a `file` that stays in its folder."""

    name: str
    open: Opener
    size: int
    labels: Labels = _NO_LABELS
    sidecars: Sequence[SidecarFile] = ()
    file: File | None = None
    sha256: str | None = None
    """If that is known already, the file need not be read for it."""
    wanted: Wanted = "always"
    raw: bytes | None = None
    """The path of its RAW, if that was indexed first."""
    moved_from: str | None = None
    """The hash of the file that had its name, in a folder that has moved by copying."""

    @property
    def path(self) -> bytes:
        """Empty for an upload."""
        return self.file.path if self.file else b""

    def failed(self, error: str) -> "Outcome":
        external_id = self.labels.external_id
        return Outcome(name=self.name, status="failed", external_id=external_id, error=error)


class Outcome(BaseModel):
    name: str
    status: Status
    id: int | None = None
    external_id: str | None = None
    error: str | None = None
    warning: str | None = None
    # For a scan's counts: this path held this picture already.
    is_unchanged: SkipJsonSchema[bool] = Field(default=False, exclude=True)


class Uploaded(BaseModel):
    items: list[Outcome]


# These are told apart with `is`, and reach no user.
VIDEO = Outcome(name="video", status="failed")
"""It is left to `Pipeline.start_video`."""
UNWANTED = Outcome(name="unwanted", status="failed")
"""It was passed over, as `Incoming.wanted` allows."""
