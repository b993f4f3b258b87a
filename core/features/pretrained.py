"""Features from a pretrained transformer, whose graph is built from its weights on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.durable import made_once
from core.errors import InputError
from core.features.extractor import Features
from core.features.runtime import Network
from core.features.weights import SIDE, TENSORS, Checkpoint, remembered_hash

# Raise this whenever the builders change, so that cached graphs are not used.
_GRAPH_VERSION = 2
_RESAMPLING = {"dinov2": Image.Resampling.BICUBIC, "siglip": Image.Resampling.BILINEAR}
_BATCH = 32


class Tower:
    """One of a checkpoint's networks, loaded when first run: in 8 bits unless accelerated."""

    def __init__(self, checkpoint: Checkpoint, tower: str, models: Path) -> None:
        self._checkpoint = checkpoint
        self._tower = tower
        self._models = models
        self._network = Network(self._graph_file, "delete it to have it built again")

    def vectors(self, items: Sequence[NDArray[Any]]) -> Features:
        if not items:
            return np.empty((0, self._checkpoint.width), np.float32)
        batches = [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
        return np.concatenate([self._network.vectors(batch) for batch in batches])

    def _graph_file(self, device: str) -> Path:
        precision = "int8" if device == "cpu" else "float32"
        name = f"{self._tower}-{self._checkpoint.sha256[:16]}-{precision}-v{_GRAPH_VERSION}.onnx"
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
        return path

    def _build(self, quantised: bool) -> bytes:
        from safetensors import SafetensorError

        from core.features.towers import build

        file = self._checkpoint.file(TENSORS, self._models)
        if remembered_hash(file, self._models) != self._checkpoint.sha256:
            raise InputError(
                f"{file.resolve()} is damaged or is not the {self._checkpoint.name} model; "
                "delete it and try again"
            )
        try:
            return bytes(build(self._tower, file, quantised).SerializeToString())
        except (SafetensorError, TypeError, ValueError) as error:
            raise InputError(f"{file} does not hold the expected weights: {error}") from error


class PretrainedFeatures:
    """The whole picture, squashed to a square, through the image tower."""

    side = SIDE

    def __init__(self, checkpoint: Checkpoint, models: Path) -> None:
        self._resampling = _RESAMPLING[checkpoint.family]
        self._tower = Tower(checkpoint, checkpoint.family, models)
        self.name = checkpoint.name
        self.channels = (checkpoint.width,)
        resizing = f"squash{SIDE}-{self._resampling.name.lower()}"
        self.fingerprint = f"{checkpoint.family}:{checkpoint.sha256[:16]}:{resizing}"

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        return np.asarray(image.resize((SIDE, SIDE), self._resampling))

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        return self._tower.vectors(prepared)
