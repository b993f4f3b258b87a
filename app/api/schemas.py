"""The REST API's requests and replies."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from fastapi import Header, Path, Query
from pydantic import BaseModel, Field, create_model, model_validator

from app import limits
from app.collection.schemas import Contents
from app.fields import ExternalId, Id, Name, Request, Tags, Words
from app.filter import Filter
from app.search.question import Asked, options_from
from app.search.schemas import Concept, Crop
from core.query.question import Options

PathId = Annotated[int, Path(ge=0, le=limits.LARGEST_ID)]
Limit = Annotated[int, Field(ge=1, le=limits.PAGE_SIZE, description="Results on this page.")]
Offset = Annotated[int, Field(ge=0, le=limits.LARGEST_ID, description="Results to pass over.")]
ExampleIds = Annotated[list[Id], Field(max_length=limits.SELECTION)]
ExternalIds = Annotated[list[ExternalId], Field(max_length=limits.SELECTION)]
Vectors = Annotated[
    list[list[Annotated[float, Field(strict=True)]]],
    Field(max_length=limits.EXAMPLES, description="Examples as features, like those exported."),
]
Selection = Annotated[list[Id], Field(min_length=1, max_length=limits.SELECTION)]
PageSize = Annotated[int, Query(ge=1, le=limits.PAGE_SIZE)]
PageOffset = Annotated[int, Query(ge=0, le=limits.LARGEST_ID)]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,10}$")]
FilterText = Annotated[str | None, Query(description="A filter, as JSON.")]
ID_LIST = r"^[0-9]{1,10}(,[0-9]{1,10}){0,199}$"
IdList = Annotated[str, Query(pattern=ID_LIST, description="Up to 200, with commas between.")]
UpTo = Annotated[
    int | None,
    Query(ge=0, le=limits.LARGEST_ID, description="Leave out higher ids: later arrivals."),
]
RetryKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=limits.NAME_LENGTH,
        description="Any unique text. The same request with the same key changes nothing again.",
    ),
]
Without = Annotated[Words | None, Field(description="Words to steer away from.")]
MinProbability = Annotated[
    float | None, Field(ge=0, le=1, description="Where its matches begin; by default as it was.")
]
DEFAULT_LIMIT = 50

_ASKED = {each.name for each in fields(Asked)}
_OPTION_FIELDS: dict[str, Any] = {
    each.name: (each.type, Field(each.default, **each.metadata)) for each in fields(Options)
}
OptionFields = create_model("OptionFields", __base__=Request, **_OPTION_FIELDS)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Stats(Contents):
    access: Literal["read", "write"] = Field(description="What the caller may do.")
    signed_in: bool = Field(description="Whether the caller used a key.")
    version: str


class Features(BaseModel):
    vector: list[float] = Field(description="As a search's `vectors` take it.")


class SignIn(Request):
    key: Name


class Chosen(Request):
    ids: Selection


class Tagging(Chosen):
    add: Tags = []
    remove: Tags = []


class Asking(Request):
    """What JSON and forms share."""

    augment: bool = Field(
        False, description="Pool each crop or file with altered copies of itself."
    )
    limit: Limit = DEFAULT_LIMIT

    def asked(self, **parsed: Any) -> Asked:
        """Each field goes to the one of its name, unless that is among the `parsed`."""
        given = {name: value for name, value in self if name in _ASKED}
        if isinstance(self, OptionFields):
            given["options"] = options_from(dict(self))
        return Asked(**given | parsed)


class NotInSessions(Request):
    group_by: str | None = Field(
        None,
        min_length=1,
        max_length=limits.NAME_LENGTH,
        description="A metadata key. Only the best result of each value is listed.",
    )
    min_similarity: float | None = Field(
        None, ge=-1, le=1, description="Leaves out what is less like the examples."
    )


class Judgements(Asking):
    positives: ExampleIds = []
    negatives: ExampleIds = []
    positive_external_ids: ExternalIds = []
    negative_external_ids: ExternalIds = []
    vectors: Vectors = []
    negative_vectors: Vectors = []
    crops: list[Crop] = Field([], max_length=limits.PICTURE_EXAMPLES)
    text: Words | None = None
    without: Without = None


class Search(Judgements, OptionFields):  # type: ignore[valid-type, misc]
    filter: Filter | None = None
    offset: Offset = 0


class NewSession(Search):
    seeds: ExampleIds = Field([], description="Examples that nobody has judged, as of a theme.")


class SingleSearch(Search, NotInSessions):
    pass


class Feedback(Judgements):
    """A new judgement of a picture replaces the old one, and `text` or `without` the words."""

    forget: ExampleIds = Field([], description="Pictures whose judgement is withdrawn.")
    forget_marks: ExampleIds = Field([], description="Marks to withdraw: crops and uploads too.")
    finished: ExampleIds = Field(
        [], description="Pictures that are right, and whose boxes are all of their objects."
    )

    @model_validator(mode="after")
    def _null_clears_words(self) -> "Feedback":
        for name in self.model_fields_set & {"text", "without"}:
            setattr(self, name, getattr(self, name) or "")
        return self


class SessionChange(OptionFields):  # type: ignore[valid-type, misc]
    """Each field that is given replaces the old value; null clears the words or `filter`."""

    text: Words | None = None
    without: Without = None
    filter: Filter | None = None
    limit: Limit = DEFAULT_LIMIT


class Audit(Request):
    size: int = Field(25, ge=1, le=limits.AUDIT_SIZE, strict=True)


class ConceptChange(Request):
    """A `min_probability` becomes its session's too, and the concept is saved again."""

    name: Name | None = None
    min_probability: MinProbability = None


class NewConcept(Request):
    name: Name
    session_id: Id
    min_probability: MinProbability = None


class Concepts(BaseModel):
    items: list[Concept]
