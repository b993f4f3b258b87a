"""Features from a pretrained transformer, whose graph is built from its weights on first use."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.errors import InputError
from core.features.extractor import Features
from core.features.runtime import Session, accelerators
from core.features.weights import CHECKPOINT, SIDE, Weights, made_once, remembered_hash

# Raise this whenever the builders change, so that cached graphs are not used.
_GRAPH_VERSION = 2
_RESAMPLING = {"dinov2": Image.Resampling.BICUBIC, "siglip": Image.Resampling.BILINEAR}
_BATCH = 32


class Tower:
    """One of a checkpoint's networks, loaded when first run: in 8 bits unless accelerated."""

    def __init__(self, weights: Weights, tower: str, models: Path) -> None:
        self._weights = weights
        self._tower = tower
        self._models = models
        self._lock = threading.Lock()
        self._session: Session | None = None

    def vectors(self, items: Sequence[NDArray[Any]]) -> Features:
        if not items:
            return np.empty((0, self._weights.width), np.float32)
        with self._lock:
            session = self._session = self._session or self._open()
        batches = [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
        return np.concatenate([session.vectors(batch, session.run) for batch in batches])

    def _open(self) -> Session:
        if providers := accelerators():
            session = self._load("float32", providers)
            # A provider can be installed and still not start, as CUDA's does without a driver.
            if session.accelerated:
                return session
        return self._load("int8", [])

    def _load(self, precision: str, providers: list[str]) -> Session:
        name = f"{self._tower}-{self._weights.sha256[:16]}-{precision}-v{_GRAPH_VERSION}.onnx"
        path = self._models / "graphs" / name
        try:
            with made_once(path) as partial:
                if partial is not None:
                    partial.write_bytes(self._build(quantised=precision == "int8"))
        except OSError as error:
            raise InputError(
                f"cannot write to {path.parent} ({error.strerror}); "
                "set LIKETHESE_MODELS to a folder with room"
            ) from error
        try:
            return Session(path, providers)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise InputError(f"cannot load {path}; delete it to have it built again") from error

    def _build(self, quantised: bool) -> bytes:
        from safetensors import SafetensorError

        from core.features.towers import build

        checkpoint = self._weights.file(CHECKPOINT, self._models)
        if remembered_hash(checkpoint, self._models) != self._weights.sha256:
            raise InputError(
                f"{checkpoint.resolve()} is damaged or is not the {self._weights.name} model; "
                "delete it and try again"
            )
        try:
            return bytes(build(self._tower, checkpoint, quantised).SerializeToString())
        except (SafetensorError, TypeError, ValueError) as error:
            raise InputError(f"{checkpoint} does not hold the expected weights: {error}") from error


class PretrainedFeatures:
    """The whole picture, squashed to a square, through the image tower."""

    side = SIDE

    def __init__(self, weights: Weights, models: Path) -> None:
        self._resampling = _RESAMPLING[weights.family]
        self._tower = Tower(weights, weights.family, models)
        self.name = weights.name
        self.channels = (weights.width,)
        self.fingerprint = (
            f"{weights.family}:{weights.sha256[:16]}:squash{SIDE}-{self._resampling.name.lower()}"
        )

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        return np.asarray(image.resize((SIDE, SIDE), self._resampling))

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return self._tower.vectors(prepared)
