"""The Python client of the likethese image search server. Start with `Client`."""

from likethese.arguments import Crop, Filter, Upload
from likethese.client import Client
from likethese.collection import Collection
from likethese.errors import (
    AccessError,
    ConflictError,
    Error,
    InvalidError,
    NotFoundError,
    RefusedError,
    UnreachableError,
    UploadError,
)
from likethese.replies import (
    Attachment,
    CollectionSummary,
    Concept,
    Copies,
    Estimate,
    Image,
    JobProgress,
    Mark,
    Outcome,
    Place,
    Result,
    Results,
    Round,
    SessionSummary,
    Stats,
    Theme,
)
from likethese.session import Session

__all__ = [
    "AccessError",
    "Attachment",
    "Client",
    "Collection",
    "CollectionSummary",
    "Concept",
    "ConflictError",
    "Copies",
    "Crop",
    "Error",
    "Estimate",
    "Filter",
    "Image",
    "InvalidError",
    "JobProgress",
    "Mark",
    "NotFoundError",
    "Outcome",
    "Place",
    "RefusedError",
    "Result",
    "Results",
    "Round",
    "Session",
    "SessionSummary",
    "Stats",
    "Theme",
    "UnreachableError",
    "Upload",
    "UploadError",
]
