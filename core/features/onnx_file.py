"""Features from any image model that the user brings as an ONNX file."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.errors import InputError, one_line
from core.features.extractor import Features
from core.features.runtime import LoadedGraph, Network
from core.features.weights import SIDE, read_settings, remembered_hash

_PREFERRED_OUTPUTS = ("image_embeds", "pooler_output")
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxFeatures:
    """One input, `float[batch, 3, height, width]`; a vector, tokens or a feature map as output.

    A `preprocessor_config.json` beside the file gives the mean and deviation; else ImageNet's.
    """

    def __init__(self, path: Path, models: Path) -> None:
        self.name = str(path)
        self._path = path
        self._models = models
        self._network = Network(lambda _: path, "export it again")
        beside = path.with_name("preprocessor_config.json")
        settings = read_settings(beside) if beside.exists() else {}
        try:
            self._mean = _per_colour(settings.get("image_mean", (0.485, 0.456, 0.406)))
            self._deviation = _per_colour(settings.get("image_std", (0.229, 0.224, 0.225)))
            if not self._deviation.all():
                raise ValueError("a deviation is zero")
        except (TypeError, ValueError) as error:
            raise InputError(f"{beside} has a bad image_mean or image_std: {error}") from error

    @cached_property
    def fingerprint(self) -> str:
        import onnx

        try:
            tensors = onnx.load(self._path, "protobuf", load_external_data=False).graph.initializer
        except Exception as error:  # Reading, or protobuf's DecodeError.
            raise InputError(f"cannot load {self._path}: {one_line(error)}") from error
        apart = {e.value for t in tensors for e in t.external_data if e.key == "location"}
        files = [self._path, *(self._path.parent / name for name in sorted(apart))]
        parts = [remembered_hash(file, self._models) for file in files]
        parts += [self._mean.tobytes().hex(), self._deviation.tobytes().hex()]
        return f"onnx:{hashlib.sha256(' '.join(parts).encode()).hexdigest()[:16]}:squash-bicubic"

    @cached_property
    def channels(self) -> tuple[int, ...]:
        return (self.extract([self.prepare(Image.new("RGB", (1, 1)))]).shape[1],)

    @property
    def side(self) -> int:
        return max(self._size)

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        return np.asarray(image.resize(self._size, Image.Resampling.BICUBIC))

    def extract(self, prepared: Sequence[NDArray[np.generic]]) -> Features:
        if not prepared:
            return np.empty((0, *self.channels), np.float32)
        return self._network.vectors(prepared, self._run)

    def _run(self, graph: LoadedGraph, pixels: NDArray[Any]) -> NDArray[Any]:
        batch = ((pixels / np.float32(255) - self._mean) / self._deviation).transpose(0, 3, 1, 2)
        output = next((name for name in _PREFERRED_OUTPUTS if name in graph.outputs), None)
        try:
            result = graph.run(batch.astype(_TYPES[self._input.type], order="C"), output)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise InputError(f"{self._path} failed on a picture: {one_line(error)}") from error
        if not 2 <= result.ndim <= 4 or len(result) != len(batch):
            raise InputError(f"{self._path} does not give features for each picture")
        if result.ndim == 4:
            return np.asarray(result.mean(axis=(2, 3)))
        return result[:, 0] if result.ndim == 3 else result

    @cached_property
    def _size(self) -> tuple[int, int]:
        height, width = (n if isinstance(n, int) else SIDE for n in self._input.shape[2:])
        return width, height

    @cached_property
    def _input(self) -> Any:
        given = self._network.graph.inputs
        fits = len(given) == 1 and given[0].type in _TYPES and len(given[0].shape) == 4
        if not fits or (isinstance(given[0].shape[1], int) and given[0].shape[1] != 3):
            found = ", ".join(f"{each.type} {each.shape}" for each in given)
            raise InputError(
                f"{self._path} must take one float input, [batch, 3, height, width], not {found}"
            )
        return given[0]


def _per_colour(values: Any) -> Features:
    return np.broadcast_to(np.asarray_chkfinite(values, np.float32), 3)
