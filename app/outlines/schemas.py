"""What the calls for outlines take and give."""

from pydantic import BaseModel, Field, model_validator

from app.fields import Id, Request, Words
from app.pictures.schemas import Image
from app.search.schemas import Box, Fraction, Seconds

_WAYS = ("text", "session_id", "concept_id", "point", "box")


class Sought(Request):
    """One of `text`, `session_id`, `concept_id`, `point` and `box`."""

    text: Words | None = None
    session_id: Id | None = None
    concept_id: Id | None = None
    point: tuple[Fraction, Fraction] | None = Field(None, description="[x, y], as fractions.")
    box: Box | None = None
    time: Seconds | None = Field(None, description="Into a video; by default its cover's.")

    @model_validator(mode="after")
    def _one_way(self) -> "Sought":
        if sum(getattr(self, name) not in (None, "") for name in _WAYS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_WAYS)}")
        return self


class Object(BaseModel):
    box: Box
    polygons: list[list[tuple[Fraction, Fraction]]] = Field(
        description="The [x, y] round each of its parts, as fractions."
    )
    probability: float = Field(description="That it is such an object, and its box fits.")
    time: Seconds | None = Field(description="Null for a still.")
    mark_id: int | None = Field(description="The mark, if a person drew or accepted its box.")
    crowd: bool = Field(False, description="Whether an imported label says that it holds many.")


class Objects(BaseModel):
    items: list[Object] = Field(description="Best first.")
    finished: bool = Field(description="Whether a person has said that these are all.")
    rough: bool = Field(description="True while the model that draws outlines cannot be had.")


class OutlinedPicture(BaseModel):
    image: Image
    objects: list[Object]


class Review(BaseModel):
    items: list[OutlinedPicture] = Field(description="The unfinished ones, least sure first.")
    total: int = Field(description="How many unfinished pictures are outlined.")
    waiting: int = Field(description="How many are not outlined yet.")
    unreadable: int = Field(description="How many cannot be outlined now, as on an absent drive.")
    finished: int
    outlining: bool = Field(description="Whether the waiting ones have been asked for.")
    rough: bool = Field(description="True if none is outlined because the model cannot be had.")
