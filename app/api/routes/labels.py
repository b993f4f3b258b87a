"""Recognising pictures, checking their labels, and choosing some to label."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import File, Query, UploadFile
from pydantic import AfterValidator, BaseModel, Field

from app import limits
from app.annotations.report import ImportedLabels, ImportOptions
from app.annotations.source import open_source
from app.api.context import TheCaller, TheCollection
from app.api.forms import Files, FormList, Repeated, example_files, parse_filter, parse_ids
from app.api.routing import FILES, READ, WRITE, Routes
from app.api.schemas import Chosen, Cursor, Features, FilterText, PageSize
from app.exports.names import component, parts
from app.fields import Name, Request, Words, within_limits
from app.filter import Filter
from app.labelling.learning import value_of
from app.labelling.schemas import Classifications, Mistakes, Predictions, Sample
from app.search.question import own_ids
from core.errors import InputError

route = Routes("labels")

_BY = "A metadata key. Its values are classes that exclude each other."
By = Annotated[Name | None, Field(description=_BY)]
ConceptName = Annotated[Name | None, Field(description="A concept's name, or else its id.")]


class LabelFile(ImportOptions):
    file: UploadFile = Field(description="One file of labels, or a zip of a folder of them.")


class ToClassify(Request):
    files: Files = []
    ids: FormList = []
    external_ids: Repeated = []
    by: By = None
    limit: int | None = Field(
        None, ge=1, le=limits.PAGE_SIZE, description="Labels each: 10 classes, or all concepts."
    )


class ToDescribe(Request):
    files: Files = []
    texts: list[Words] = Field([], description="Repeated.")


class FeatureList(BaseModel):
    items: list[Features] = Field(description="The files in order, and then the texts.")


def _storable(label: Any) -> Any:
    return value_of(within_limits({"label": label}), "label")


class Labelling(Chosen):
    by: By = None
    concept: ConceptName = None
    label: Annotated[Any, AfterValidator(_storable)] = Field(
        description="A value of `by`; for a concept, true or false. Null takes the label off."
    )
    checked: bool = Field(False, description="A person has looked, so it is no longer doubted.")
    overwrite: bool = Field(True, description="False leaves the pictures that have a label alone.")


class Sampling(Request):
    size: int = Field(ge=1, le=limits.SELECTION, strict=True)
    method: Literal["random", "diverse"] = "random"
    filter: Filter | None = None
    seed: int = Field(0, ge=0, le=2**63 - 1, strict=True)


def _one_of(by: str | None, concept: str | None) -> str:
    if (by is None) == (concept is None):
        raise InputError("Give either `by`, which names a metadata key, or `concept`.")
    return by or concept or ""


@route("POST /v1/classify", READ, FILES)
def classify(asked: Annotated[ToClassify, File()], collection: TheCollection) -> Classifications:
    """Which class or saved concepts each picture shows. Nothing is stored. The probabilities of
    classes add up to less than one: the rest is the chance that it is of none."""
    ids = parse_ids("ids", asked.ids) + own_ids(asked.external_ids, collection.store.database)
    if not (asked.files or ids):
        raise InputError("There is nothing to classify: give `files`, `ids` or `external_ids`.")
    files = example_files(asked.files)
    return Classifications(items=collection.recognition.classify(files, ids, asked.by, asked.limit))


@route("POST /v1/features", READ, FILES)
def compute_features(
    asked: Annotated[ToDescribe, File()], collection: TheCollection
) -> FeatureList:
    """The vectors of files and of texts. Nothing is stored."""
    if not (asked.files or asked.texts) or not all(map(str.strip, asked.texts)):
        raise InputError("Give `files`, or `texts` of which none is empty.")
    vectors = collection.recognition.features(example_files(asked.files), asked.texts)
    return FeatureList(items=[Features(vector=vector) for vector in vectors])


@route("GET /v1/predictions", READ)
def list_predictions(
    collection: TheCollection,
    by: Annotated[Name, Query(description=_BY)],
    filter: FilterText = None,
    min_probability: Annotated[float, Query(ge=0, le=1)] = 0.5,
    cursor: Cursor = None,
) -> Predictions:
    """The pictures that lack the key, under the class that each is likely to be."""
    wanted, after = parse_filter(filter), int(cursor or 0)
    return collection.recognition.predictions(by, wanted, min_probability, after)


@route("GET /v1/mistakes", READ)
def list_mistakes(
    collection: TheCollection,
    by: By = None,
    concept: ConceptName = None,
    limit: PageSize = 100,
    filter: FilterText = None,
) -> Mistakes:
    """Labels that are probably wrong, each judged by a model that saw neither it nor a copy's.
    The filter narrows the list; the model learns from every label."""
    find = collection.review.mistakes_by_key if by else collection.review.mistakes_of_concept
    return find(_one_of(by, concept), parse_filter(filter), limit)


@route("POST /v1/labels", WRITE)
def set_labels(given: Labelling, collection: TheCollection, caller: TheCaller) -> None:
    """Give these pictures one value of a key, or one mark in a concept, which is saved again."""
    name, label = _one_of(given.by, given.concept), given.label
    options = {"checked": given.checked, "overwrite": given.overwrite}
    if given.by:
        collection.review.set_key(name, given.ids, label, **options)
    elif label is None or isinstance(label, bool):
        collection.review.set_marks(name, given.ids, label, caller, **options)
    else:
        raise InputError(f"A concept's label is true, false or null, not {label!r:.60}.")


@route("POST /v1/labels/import", WRITE, FILES)
def import_labels(
    given: Annotated[LabelFile, File()], collection: TheCollection, caller: TheCaller
) -> ImportedLabels:
    """COCO, YOLO, VOC, CSV or class folders, for pictures that the collection holds. Each class
    becomes a concept, or a value of `by`. Sending it again changes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, component(parts(given.file.filename or "")[-1]) or "labels")
        with path.open("wb") as file:
            shutil.copyfileobj(given.file.file, file)
        with open_source(path, most_bytes=limits.UPLOAD_BYTES) as source:
            return collection.label_importer.run(source, given, caller)


@route("POST /v1/sample", READ)
def draw_sample(asked: Sampling, collection: TheCollection) -> Sample:
    """Some of the pictures within the filter. The same seed gives the same ones. A `diverse`
    sample has a typical picture of each kind, however common or rare the kind is."""
    is_diverse = asked.method == "diverse"
    return Sample(ids=collection.sample(asked.size, asked.filter, asked.seed, diverse=is_diverse))
