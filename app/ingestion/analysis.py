"""What is learned from a picture's bytes before anything is stored."""

from dataclasses import dataclass
from typing import Any

from app.codes.encoding import THUMBNAIL_SIDE, Encoding
from core.decoding import decode, thumbnail
from core.descriptors.encoder import Encoder, Prepared, Stored


@dataclass
class Analysis:
    facts: dict[str, Any]  # Columns of the images table.
    thumbnail: bytes
    prepared: Prepared | None
    features: Stored | None = None


def analyse(encoding: Encoding, content: bytes) -> Analysis:
    picture = decode(content, min_side=encoding.min_side)
    facts = {
        "media_type": picture.media_type,
        "size": len(content),
        "width": picture.width,
        "height": picture.height,
        "taken_at": picture.taken_at,
        "warning": picture.warning,
    }
    return Analysis(
        facts, thumbnail(picture.image, THUMBNAIL_SIDE), encoding.encoder.prepare(picture.image)
    )


def extract_features(encoder: Encoder, analyses: list[Analysis]) -> None:
    """Run the model, in one batch, on those that have not been through it."""
    waiting = [analysis for analysis in analyses if analysis.prepared is not None]
    if waiting:
        rows = encoder.extract([each.prepared for each in waiting if each.prepared is not None])
        for analysis, row in zip(waiting, rows, strict=True):
            analysis.prepared, analysis.features = None, row
