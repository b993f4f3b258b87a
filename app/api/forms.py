"""Multipart requests: files, with the other fields as text."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import nullcontext
from typing import Annotated, Any, TypeVar

from fastapi import UploadFile
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError
from starlette.formparsers import MultiPartParser

from app import limits
from app.api.problems import faults_text
from app.api.schemas import DEFAULT_LIMIT, Limit, Offset, OptionFields
from app.fields import Metadata, Name, Request, Tags, Words
from app.filter import Filter
from app.ingestion.records import Incoming, Opener
from app.search.question import Asked, ExampleFile, options_from
from app.search.records import Box
from core.errors import InputError

T = TypeVar("T")

# A request may hold a thousand files, so each goes to a temporary file early.
MultiPartParser.spool_max_size = 32 * 2**10

_CONTROLS = re.compile(r"[\x00\ud800-\udfff]")
_METADATA: TypeAdapter[dict[str, Any]] = TypeAdapter(Metadata)
_TAGS: TypeAdapter[list[str]] = TypeAdapter(Tags)
_IDS = TypeAdapter(list[Annotated[int, Field(ge=0, le=limits.LARGEST_ID)]])
_BOXES: TypeAdapter[list[Box | None]] = TypeAdapter(list[Box | None])
_NAME: TypeAdapter[str] = TypeAdapter(Name)
_WORDS: TypeAdapter[str] = TypeAdapter(Words)
_FILTER = TypeAdapter(Filter)


def _chosen(files: list[Any]) -> list[Any]:
    # A form whose file field was left alone sends an empty part.
    return [file for file in files if file != "" and getattr(file, "filename", None) != ""]


Files = Annotated[list[UploadFile], BeforeValidator(_chosen)]
Listed = Annotated[list[str], Field(description="Repeated, separated by commas, or a JSON list.")]


def _checked(field: str, validate: Callable[[Any], T], value: Any) -> T:
    try:
        return validate(value)
    except ValidationError as error:
        raise InputError(faults_text(error.errors(), field)) from error


def _listed(field: str, adapter: TypeAdapter[list[T]], values: list[str]) -> list[T]:
    items: list[Any] = []
    for value in values:
        if value.lstrip().startswith("["):
            items += _checked(field, adapter.validate_json, value)
        else:
            items += filter(str.strip, value.split(","))
    return _checked(field, adapter.validate_python, items)


def parse_filter(text: str | None) -> Filter | None:
    return _checked("filter", _FILTER.validate_json, text) if text else None


def parse_name(name: str) -> str:
    return _checked("name", _NAME.validate_python, name)


def parse_words(field: str, words: str | None) -> str | None:
    return words and _checked(field, _WORDS.validate_python, words)


def _name(file: UploadFile) -> str:
    name = unicodedata.normalize("NFC", _CONTROLS.sub("\ufffd", file.filename or "unnamed"))
    return name[-limits.PATH_LENGTH :]


def _opener(file: UploadFile) -> Opener:
    """The request closes it."""
    return lambda: nullcontext(file.file)


class Upload(Request):
    files: Files = Field(min_length=1, description="A name may hold a relative path.")
    metadata: str | None = Field(None, description="A JSON object, given to every file.")
    tags: Listed = []

    def incoming(self) -> list[Incoming]:
        metadata = _checked("metadata", _METADATA.validate_json, self.metadata or "{}")
        tags = _listed("tags", _TAGS, self.tags)
        return [
            Incoming(_name(file), _opener(file), file.size or 0, tags=tags, metadata=metadata)
            for file in self.files
        ]


class UploadedJudgements(Request):
    positives: Files = []
    negatives: Files = []
    boxes: str | None = Field(
        None,
        description="Crops: a JSON list with a [left, top, right, bottom] of fractions, or null, "
        "for each file, positives first.",
    )
    positive_ids: Listed = []
    negative_ids: Listed = []
    augment: bool = False
    limit: Limit = DEFAULT_LIMIT

    def asked(self, **more: Any) -> Asked:
        files = [*self.positives, *self.negatives]
        boxes: list[Box | None] = [None] * len(files)
        if self.boxes:
            boxes = _checked("boxes", _BOXES.validate_json, self.boxes)
        if len(boxes) != len(files):
            raise InputError(f"boxes has {len(boxes)} entries for {len(files)} files.")
        return Asked(
            _listed("positive_ids", _IDS, self.positive_ids),
            _listed("negative_ids", _IDS, self.negative_ids),
            augment=self.augment,
            files=[
                ExampleFile(_name(file), _opener(file), at < len(self.positives), box)
                for at, (file, box) in enumerate(zip(files, boxes, strict=True))
            ],
            **more,
        )


class UploadedSearch(UploadedJudgements, OptionFields):  # type: ignore[valid-type, misc]
    text: Words | None = None
    without: Words | None = None
    filter: str | None = Field(None, description="A filter, as JSON.")
    offset: Offset = 0

    def asked(self, **more: Any) -> Asked:
        wanted, options = parse_filter(self.filter), options_from(dict(self))
        return super().asked(
            text=self.text, without=self.without, filter=wanted, options=options, **more
        )
