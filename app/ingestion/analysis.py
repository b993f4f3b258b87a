"""What is learned from a picture's bytes before anything is stored."""

from dataclasses import dataclass, field
from typing import Any

from app.codes.encoding import THUMBNAIL_SIDE, Encoding
from core.decoding import decode, thumbnail
from core.descriptors.encoder import Prepared
from core.descriptors.frames import FrameFeatures


@dataclass
class Analysis:
    facts: dict[str, Any]  # Columns of the images table.
    thumbnail: bytes
    prepared: Prepared | None
    frames: list[tuple[float | None, FrameFeatures]] = field(default_factory=list)
    """What the model saw, and when in a video; the cover first."""


def analyse(encoding: Encoding, content: bytes) -> Analysis:
    picture = decode(content, min_side=encoding.min_side)
    facts = {
        "media_type": picture.media_type,
        "size": len(content),
        "width": picture.width,
        "height": picture.height,
        "duration": None,
        "taken_at": picture.taken_at,
        "warning": picture.warning,
    }
    return Analysis(
        facts, thumbnail(picture.image, THUMBNAIL_SIDE), encoding.encoder.prepare(picture.image)
    )


def extract_features(encoding: Encoding, analyses: list[Analysis]) -> None:
    """Run the model, in one batch, on those that have not been through it."""
    waiting = [analysis for analysis in analyses if analysis.prepared is not None]
    if waiting:
        prepared = [each.prepared for each in waiting if each.prepared is not None]
        frames = encoding.encoder.frames(prepared, encoding.regions)
        for analysis, frame in zip(waiting, frames, strict=True):
            analysis.prepared, analysis.frames = None, [(None, frame)]
