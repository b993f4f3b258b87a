"""What is learned from a video before anything is stored."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

from app.codes.encoding import Encoding
from app.ingestion.analysis import Analysis
from app.pictures.filmstrip import make_filmstrip
from app.storage.database import in_chunks
from core.decoding.boxes import size_of
from core.decoding.video import Frame, read_video
from core.decoding.video.track import Checkpoint
from core.descriptors.frames import FrameFeatures
from core.facts.embedded import read_embedded
from core.facts.values import within_limits

FRAMES_AT_ONCE = 4

FrameEncoder = Callable[[Encoding, list[Frame]], Iterator[FrameFeatures]]
"""Gives the frames' features in order."""


def encode_frames(encoding: Encoding, frames: list[Frame]) -> Iterator[FrameFeatures]:
    encoder = encoding.encoder
    for batch in in_chunks(frames, FRAMES_AT_ONCE):
        yield from encoder.frames([encoder.prepare(each.image) for each in batch], encoding.regions)


def analyse_video(
    encoding: Encoding, file: BinaryIO, encode: FrameEncoder | None, checkpoint: Checkpoint
) -> Analysis:
    """The model runs here, as the stills' batches must not wait for hundreds of frames.

    Without `encode` it does not run at all.
    """
    video = read_video(file, min_side=encoding.min_side, checkpoint=checkpoint)
    embedded, warning = within_limits(read_embedded(file))
    columns = {
        "media_type": video.media_type,
        "size": size_of(file),
        "width": video.width,
        "height": video.height,
        "duration": video.duration,
        "warning": video.warning or warning,
    }
    analysis = Analysis(columns, make_filmstrip(video.frames), None, embedded)
    if encode:
        for frame, features in zip(video.frames, encode(encoding, video.frames), strict=True):
            checkpoint()
            analysis.frames.append((frame.time, features))
    return analysis
