"""Decoding and inference on a Ray cluster. Only the caller needs the files and the database."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from app.collection.collection import Collection
from app.collection.encoding import Encoding
from app.errors import UnavailableError
from app.ingestion.analysis import Analysis, analyse, extract_features
from app.ingestion.pipeline import Pipeline
from core.errors import InputError

_MOST_IN_FLIGHT = 256


@lru_cache(1)
def _encoding(reference: Any) -> Encoding:
    """Each worker loads the model once."""
    import ray

    encoding: Encoding = ray.get(reference)
    return encoding


def _analyse_on_worker(references: list[Any], content: bytes) -> Analysis | str:
    encoding = _encoding(references[0])
    try:
        analysis = analyse(encoding, content)
    except InputError as error:
        return str(error)
    extract_features(encoding.encoder, [analysis])
    return analysis


def cluster_pipeline(collection: Collection) -> Pipeline:
    from index.ray.sharded import connect

    connect(str(collection.settings.ray))
    import ray

    # A copy, without the loaded model. In a list, so that Ray passes the reference itself.
    references = [ray.put(replace(collection.encoding()))]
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
    return Pipeline(collection, analyse_remotely, min(2 * cores, _MOST_IN_FLIGHT))
