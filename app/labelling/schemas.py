"""What the calls about labels give."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

Value = Annotated[Any, Field(description="A value of `by`; for a concept, whether it is shown.")]


class Label(BaseModel):
    name: Any = Field(description="A concept's name, or a value of `by`.")
    probability: float


class Classified(BaseModel):
    labels: list[Label] = Field(description="Best first.")


class Classifications(BaseModel):
    items: list[Classified] = Field(description="The files in order, then `ids`, `external_ids`.")


class Predicted(BaseModel):
    id: int
    external_id: str | None
    name: str
    probability: float


class Mistake(Predicted):
    label: Value
    suggested: Value
    probability: float = Field(description="That `label` is wrong; at least 0.1.")


class Mistakes(BaseModel):
    items: list[Mistake] = Field(description="The likeliest first.")
    labelled: int = Field(description="How many labels were checked.")


class Prediction(BaseModel):
    label: Value
    images: list[Predicted] = Field(description="The likeliest first.")


class Predictions(BaseModel):
    items: list[Prediction] = Field(description="The class with the most pictures first.")
    unlabelled: int = Field(description="How many pictures within the filter lack the key.")
    next_cursor: str | None = Field(description="Each page looks at up to 10,000 of those.")


class Sample(BaseModel):
    ids: list[int]
