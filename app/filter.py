"""Which pictures a search or a listing may return."""

from datetime import date

from pydantic import Field, model_validator

from app import limits
from app.fields import Folder, Metadata, Request, Tags


class Filter(Request):
    """An image must meet every condition."""

    tags: Tags = []
    concepts: Tags = Field([], description="Names of saved concepts.")
    folder: Folder | None = Field(
        None, description="A full path, or the start of a name, as in `2024/june`; with subfolders."
    )
    taken_from: date | None = Field(None, description="The first day included.")
    taken_to: date | None = Field(None, description="The last day included.")
    metadata: Metadata = Field({}, description="Top-level entries that must be equal.")

    @model_validator(mode="after")
    def _sensible(self) -> "Filter":
        if self.taken_from and self.taken_to and self.taken_from > self.taken_to:
            raise ValueError("taken_from is after taken_to")
        if len(self.metadata) > limits.TAGS:
            raise ValueError(f"a filter takes at most {limits.TAGS} metadata entries")
        return self
