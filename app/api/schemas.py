"""The REST API's requests and replies."""

from typing import Annotated, Literal

from fastapi import Path
from pydantic import BaseModel, Field

from app import limits
from app.collection.filters import Filter
from app.collection.records import Image
from app.fields import Id, Metadata, Name, Request, Tags, Words
from app.ingestion.records import Outcome, Progress
from app.search.export import Format
from app.search.question import Given, Options
from app.search.records import Concept, Crop, SessionSummary

PathId = Annotated[int, Path(ge=0, le=limits.LARGEST_ID)]
Limit = Annotated[int, Field(ge=1, le=limits.PAGE_SIZE, description="Results on this page.")]
Offset = Annotated[int, Field(ge=0, le=limits.LARGEST_ID, description="Results to pass over.")]
ExampleIds = Annotated[list[Id], Field(max_length=limits.EXAMPLES)]
Selection = Annotated[list[Id], Field(min_length=1, max_length=limits.SELECTION)]
DEFAULT_LIMIT = 50


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Stats(BaseModel):
    images: int
    bits: int
    features: str | None = Field(description="Null for a collection of imported codes.")
    descriptor: str | None = Field(description="How the descriptor was made.")
    fingerprint: str | None = Field(description="The exact model and preprocessing.")
    words: bool = Field(description="Whether `text` queries work.")
    indexing: Progress
    access: Literal["read", "write"] = Field(description="What the caller may do.")
    signed_in: bool = Field(description="Whether the caller used a key.")
    version: str


class SignIn(Request):
    key: Name


class Uploaded(BaseModel):
    items: list[Outcome]


class ImagePage(BaseModel):
    items: list[Image]
    next_cursor: str | None
    total: int | None = Field(description="How many pass the filter; on the first page only.")


class ImageChange(Request):
    """Each field that is given replaces the old value."""

    name: Name | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None


class Tagging(Request):
    ids: Selection
    add: Tags = []
    remove: Tags = []


class Export(Request):
    ids: Selection
    format: Format = "csv"


class Judgements(Request):
    positives: ExampleIds = []
    negatives: ExampleIds = []
    crops: list[Crop] = Field([], max_length=limits.PICTURE_EXAMPLES)
    augment: bool = Field(False, description="Pool each crop with altered copies of itself.")
    limit: Limit = DEFAULT_LIMIT

    def given(self) -> Given:
        return Given(self.positives, self.negatives, self.crops, augment=self.augment)


class Search(Judgements):
    text: Words | None = None
    filter: Filter | None = None
    offset: Offset = 0
    exact: bool = Field(True, description="False allows a faster ranking that may miss a few.")
    fold_duplicates: bool = Field(False, description="Fold near-duplicates into one result.")
    rerank: bool = Field(True, description="Reorder the best results with a kernel ridge model.")

    def options(self) -> Options:
        return Options(self.text, self.filter, self.exact, self.fold_duplicates, self.rerank)


class Feedback(Judgements):
    """A new judgement of a picture replaces the old one."""

    forget: ExampleIds = Field([], description="Pictures whose judgement is withdrawn.")
    forget_marks: ExampleIds = Field([], description="Marks to withdraw: crops and uploads too.")


class SessionChange(Request):
    """Each field that is given replaces the old value; null clears `text` or `filter`."""

    text: Words | None = None
    filter: Filter | None = None
    exact: bool = True
    fold_duplicates: bool = False
    rerank: bool = True
    limit: Limit = DEFAULT_LIMIT


class Sessions(BaseModel):
    items: list[SessionSummary]


class Matches(BaseModel):
    count: int
    ids: list[int]


class NewConcept(Request):
    name: Name
    session_id: Id


class Concepts(BaseModel):
    items: list[Concept]
