"""Decoding and inference on a Ray cluster. Only the caller needs the files and the database."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from app.codes.encoding import Encoding
from app.codes.models import Models
from app.errors import UnavailableError
from app.ingestion.analysis import Analysis, analyse, extract_features
from app.ingestion.pipeline import Pipeline
from core.errors import InputError

_MOST_IN_FLIGHT = 256


@lru_cache(1)
def _encoding(reference: Any) -> Encoding:
    """Each worker loads the model once."""
    import ray

    descriptor, models = ray.get(reference)
    return Encoding.of(descriptor, Models(models))


def _analyse_on_worker(references: list[Any], content: bytes) -> Analysis | str:
    encoding = _encoding(references[0])
    try:
        analysis = analyse(encoding, content)
    except InputError as error:
        return str(error)
    extract_features(encoding.encoder, [analysis])
    return analysis


def cluster_pipeline(address: str, encoding: Encoding, models: Path | None) -> Pipeline:
    from index.ray.cluster import connect

    connect(address)
    import ray

    # In a list, so that Ray passes the reference itself.
    references = [ray.put((encoding.encoder.descriptor, models))]
    task = ray.remote(num_cpus=1)(_analyse_on_worker)

    def analyse_remotely(_: Encoding, content: bytes) -> Analysis:
        try:
            analysis: Analysis | str = ray.get(task.remote(references, content))
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            raise UnavailableError(f"The cluster could not encode a picture: {cause}") from error
        if isinstance(analysis, str):
            raise InputError(analysis)
        return analysis

    cores = int(ray.cluster_resources().get("CPU", 1))
    return Pipeline(analyse_remotely, min(2 * cores, _MOST_IN_FLIGHT))
