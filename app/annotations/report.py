"""What an import of labels takes, and what it says that it did."""

from typing import Literal

from pydantic import BaseModel, Field

from app.fields import Name, Request

_NAMED = 1000

Kind = Literal["unmatched", "ambiguous", "conflicts", "warnings"]


class ImportOptions(Request):
    by: Name | None = Field(
        default=None, description="Make the classes this metadata key's values."
    )
    partial: bool = Field(
        default=False, description="The pictures may show more than their labels say."
    )
    overwrite: bool = Field(
        default=False, description="Where marks or values conflict, the labels win."
    )


class Remark(BaseModel):
    name: str = Field(description="The picture, as the labels call it; or a class.")
    reason: str


class ImportedClass(BaseModel):
    name: str
    concept_id: int | None = Field(default=None, description="Null with `by`.")
    pictures: int = Field(default=0, description="How many were newly labelled with it.")
    boxes: int = 0
    negatives: int = 0
    guesses: int = Field(default=0, description="How many it tags unconfirmed, as the labels did.")


class ImportedLabels(BaseModel):
    """Each list of remarks holds the first 1,000, and `counts` says how many there were."""

    format: str
    matched: int = Field(
        default=0, description="How many of the collection's pictures the labels are for."
    )
    classes: list[ImportedClass] = Field(
        default=[], description="With what this run added to each."
    )
    splits: dict[str, int] = Field(
        default={}, description="Pictures whose `split` was newly recorded."
    )
    unmatched: list[Remark] = []
    ambiguous: list[Remark] = []
    conflicts: list[Remark] = Field(
        default=[], description="Each was left as the collection had it."
    )
    warnings: list[Remark] = []
    counts: dict[str, int] = {}

    def note(self, kind: Kind, name: str, reason: str) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        if self.counts[kind] <= _NAMED:
            getattr(self, kind).append(Remark(name=name, reason=reason))
