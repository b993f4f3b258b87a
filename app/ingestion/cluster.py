"""Decoding and inference on a Ray cluster. Only the caller needs the files and the database.

A video is too large to send, so the caller decodes it and sends its sampled frames.
"""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from app.codes.encoding import Encoding
from app.codes.models import Models
from app.errors import UnavailableError
from app.ingestion.analysis import (
    FRAMES_AT_ONCE,
    Analysis,
    analyse,
    encode_frames,
    extract_features,
)
from app.ingestion.pipeline import Pipeline
from app.storage.database import in_chunks
from core.decoding.video import Frame
from core.descriptors.frames import FrameFeatures
from core.errors import InputError

_MOST_IN_FLIGHT = 256


@lru_cache(1)
def _encoding(reference: Any) -> Encoding:
    """Each worker loads the model once."""
    import ray

    descriptor, models, regions = ray.get(reference)
    return Encoding.of(descriptor, Models(models), regions)


def _analyse_on_worker(references: list[Any], content: bytes) -> Analysis | str:
    encoding = _encoding(references[0])
    try:
        analysis = analyse(encoding, content)
    except InputError as error:
        return str(error)
    extract_features(encoding, [analysis])
    return analysis


def _encode_on_worker(references: list[Any], frames: list[Frame]) -> list[FrameFeatures]:
    return list(encode_frames(_encoding(references[0]), frames))


def cluster_pipeline(address: str, encoding: Encoding, models: Path | None) -> Pipeline:
    from index.ray.cluster import connect

    connect(address)
    import ray

    # In a list, so that Ray passes the reference itself.
    references = [ray.put((encoding.encoder.descriptor, models, encoding.regions))]
    task = ray.remote(num_cpus=1)(_analyse_on_worker)
    frames_task = ray.remote(num_cpus=1)(_encode_on_worker)

    def result(started: Any) -> Any:
        try:
            return ray.get(started)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            raise UnavailableError(f"The cluster could not encode a picture: {cause}") from error

    def analyse_remotely(_: Encoding, content: bytes) -> Analysis:
        analysis: Analysis | str = result(task.remote(references, content))
        if isinstance(analysis, str):
            raise InputError(analysis)
        return analysis

    def encode_remotely(_: Encoding, frames: list[Frame]) -> Iterator[FrameFeatures]:
        batches = in_chunks(frames, FRAMES_AT_ONCE)
        for started in [frames_task.remote(references, list(batch)) for batch in batches]:
            yield from result(started)

    cores = int(ray.cluster_resources().get("CPU", 1))
    return Pipeline(analyse_remotely, min(2 * cores, _MOST_IN_FLIGHT), encode_remotely)
