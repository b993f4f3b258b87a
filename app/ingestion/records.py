"""What ingestion reports."""

from typing import Literal

from pydantic import BaseModel, Field


class Outcome(BaseModel):
    name: str
    status: Literal["added", "duplicate", "failed"]
    id: int | None = None
    error: str | None = None
    warning: str | None = None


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
    unchanged: int = 0
    removed: int = 0
    skipped: int = 0
    skipped_because: dict[str, int] = {}
    failures: list[Trouble] = []
    warnings: list[Trouble] = []
