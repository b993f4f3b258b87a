"""What a collection says about itself."""

from pydantic import BaseModel, Field

from app.ingestion.records import Progress


class Contents(BaseModel):
    images: int
    missing: int = Field(description="Pictures whose files are all gone; not among `images`.")
    revision: int
    bits: int
    features: str | None = Field(description="Null for a collection of imported codes.")
    descriptor: str | None = Field(description="How the descriptor was made.")
    fingerprint: str | None = Field(description="The exact model and preprocessing.")
    regions: int = Field(description="How many a picture has; 0 if only wholes are searched.")
    awaiting_regions: int = Field(description="Pictures that are yet to gain them.")
    awaiting_facts: int = Field(description="Pictures whose files are still to be read again.")
    words: bool = Field(description="Whether `text` queries work.")
    indexing: Progress


class Changes(BaseModel):
    revision: int = Field(description="Rises with every change to pictures, labels or concepts.")
    images: list[int] | None = Field(
        description="Every id that has changed in any way, and perhaps others. Null if there are "
        "over 1,000, or if it is not known."
    )
    concepts: bool = Field(description="Whether a concept was saved, renamed or deleted.")
    sessions: str = Field(description="Differs whenever the caller's sessions have changed.")
