"""The descriptor, `bits = (A' [features; 1] > 0)`, and its file.

The file is a NumPy `.npz` archive without pickles. Collections store it, so every later release
must open every version of it. Version 1 holds:

    header   uint8          JSON: format, version, features, fingerprint, method, labels, layout
    matrix   [D + 1, C]     A; the last row is the bias
    platt    [2, C]         optional: slope and offset of each classifier's sigmoid
    hashing  [C + 1, B]     optional: hyperplanes over those probabilities (MC-LSH)
"""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.descriptors.layout import Layout
from core.durable import atomic_path
from core.errors import InputError
from core.features.extractor import Extractor, Features

FORMAT = "likethese-descriptor"
VERSION = 1
MAX_FILE_BYTES = 2**31
_ARRAYS = ("matrix", "platt", "hashing")
_LAYOUT_KEYS = ("encoding", "levels", "windows")
_VALUES_AT_ONCE = 2**22

Matrix = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Descriptor:
    """Turns one extractor's features into codes. Learners differ only in how they find it."""

    features: str
    """The extractor's name when this was made. A path may be out of date: see `locate`."""
    fingerprint: str
    method: str
    matrix: Matrix
    labels: tuple[str, ...] | None = None
    """What each column of `matrix` detects."""
    platt: Matrix | None = None
    hashing: Matrix | None = None
    layout: Layout = field(default_factory=Layout)

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None:
                array = np.ascontiguousarray(array, np.float32)
                if array.ndim != 2 or len(array) < 2 or not array.size:
                    raise ValueError(f"{name} has shape {array.shape}")
                if not np.isfinite(array).all():
                    raise ValueError(f"{name} is not finite")
                object.__setattr__(self, name, array)
        columns = self.matrix.shape[1]
        if self.labels is not None and len(self.labels) != columns:
            raise ValueError(f"{len(self.labels)} labels for {columns} columns")
        if self.platt is not None and self.platt.shape != (2, columns):
            raise ValueError(f"platt has shape {self.platt.shape} for {columns} columns")
        if self.hashing is not None and len(self.hashing) != columns + 1:
            raise ValueError(f"hashing has {len(self.hashing)} rows for {columns} columns")
        texts = (self.features, self.fingerprint, self.method, *(self.labels or ()))
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("a name is not text")

    @property
    def dimensions(self) -> int:
        """D, the length of one piece's features."""
        return len(self.matrix) - 1

    @property
    def bits(self) -> int:
        """The length of the whole code."""
        last = self.matrix if self.hashing is None else self.hashing
        return int(last.shape[1]) * len(self.layout.blocks)

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of the content, whatever compressed the file and wherever the model lies."""
        shapes = {name: array.shape for name, array in self._arrays.items()}
        layout = [self.layout.kind, self.layout.levels, self.layout.windows]
        header = [self.fingerprint, self.method, self.labels, layout, shapes]
        content = hashlib.sha256(json.dumps(header).encode())
        for array in self._arrays.values():
            content.update(array.astype("<f4", copy=False).data)
        return content.hexdigest()

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """What each bit of the code detects, where bits have a meaning."""
        if self.labels is None or self.hashing is not None:
            return None
        places = self.layout.blocks[1:]
        return (*self.labels, *(f"{label} ({place})" for place in places for label in self.labels))

    def project(self, features: NDArray[Any]) -> Features:
        """`[n, D]` to one piece's values before the sign."""
        return self._project(np.asarray(features, np.float32), self.matrix).astype(np.float32)

    def direction(self, vector: Features) -> Features:
        """A direction in feature space, such as a text's, as one weight for each bit."""
        weights = vector @ self.matrix[:-1]
        if self.hashing is not None:
            slopes = 1 if self.platt is None else self.platt[0]
            weights = (weights * slopes) @ self.hashing[:-1]
        return np.tile(weights, len(self.layout.blocks)).astype(np.float32)

    def among_features(self, weights: Features) -> Features:
        """The other way round, for a descriptor of whole pictures."""
        if self.hashing is not None:
            weights = (self.hashing[:-1] @ weights) * (1 if self.platt is None else self.platt[0])
        return np.asarray(self.matrix[:-1] @ weights, np.float32)

    def binary(self, features: NDArray[Any]) -> NDArray[np.bool_]:
        """`[n, pieces * D]` to `bool[n, bits]`."""
        bits = np.empty((len(features), self.bits), np.bool_)
        widest = max(*self.matrix.shape, self.bits // len(self.layout.blocks))
        step = max(1, _VALUES_AT_ONCE // (widest * self.layout.pieces))
        for start in range(0, len(features), step):
            pieces = self._pieces(features[start : start + step])
            # BLAS sums in an order that depends on the batch: in float32 that flips a few bits.
            values = self._project(pieces.astype(np.float64), self._matrix64)
            bits[start : start + step] = self._combine(values > 0)
        return bits

    def codes(self, features: NDArray[Any]) -> NDArray[np.uint8]:
        """Those bits, packed in little bit order."""
        return np.packbits(self.binary(features), axis=1, bitorder="little")

    def real(self, features: NDArray[Any]) -> Features:
        """The real-valued form: the classifiers' outputs, as probabilities if calibrated."""
        scores = _affine(self._pieces(features).astype(np.float32), self.matrix)
        return self._combine(self._calibrate(scores))

    def select(self, columns: NDArray[np.intp]) -> "Descriptor":
        """The descriptor that keeps only these bits of each piece."""
        if self.hashing is not None:
            return replace(self, hashing=self.hashing[:, columns])
        return replace(
            self,
            matrix=self.matrix[:, columns],
            labels=None if self.labels is None else tuple(self.labels[c] for c in columns),
            platt=None if self.platt is None else self.platt[:, columns],
        )

    def to_bytes(self) -> bytes:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "features": self.features,
            "fingerprint": self.fingerprint,
            "method": self.method,
            "labels": self.labels,
            "layout": dict(zip(_LAYOUT_KEYS, astuple(self.layout), strict=True)),
        }
        arrays = {**self._arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        buffer = io.BytesIO()
        # np.savez_compressed would take seconds over a wide matrix: it has no level to set.
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "the stored descriptor") -> "Descriptor":
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
                assert archive.zip is not None
                _check_size(sum(member.file_size for member in archive.zip.infolist()), source)
                header = json.loads(archive["header"].tobytes())
                if header["format"] != FORMAT:
                    raise ValueError("another format")
                if header["version"] > VERSION:
                    raise InputError(f"{source} was made by a newer likethese; upgrade to use it")
                return cls(
                    header["features"],
                    header["fingerprint"],
                    header["method"],
                    labels=None if header["labels"] is None else tuple(header["labels"]),
                    layout=Layout(*(header["layout"][key] for key in _LAYOUT_KEYS)),
                    **{name: archive[name] for name in _ARRAYS if name in archive},
                )
        except _UNREADABLE as error:
            raise InputError(f"{source} is damaged or is not a descriptor file") from error

    def save(self, path: Path) -> None:
        """Writes the whole file or leaves `path` as it was."""
        try:
            with atomic_path(path, mode=0o666) as partial:
                partial.write_bytes(self.to_bytes())
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    @classmethod
    def load(cls, path: Path) -> "Descriptor":
        try:
            _check_size(path.stat().st_size, str(path))
            return cls.from_bytes(path.read_bytes(), str(path))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error

    @property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}

    @cached_property
    def _matrix64(self) -> NDArray[np.float64]:
        return self.matrix.astype(np.float64)

    def _project(self, features: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
        scores = _affine(features, matrix)
        return scores if self.hashing is None else _affine(self._calibrate(scores), self.hashing)

    def _calibrate(self, scores: NDArray[Any]) -> NDArray[Any]:
        if self.platt is None:
            return scores
        # The logistic function, in a form that cannot overflow.
        return np.asarray(0.5 + 0.5 * np.tanh(0.5 * (scores * self.platt[0] + self.platt[1])))

    def _pieces(self, features: NDArray[Any]) -> NDArray[Any]:
        """One row for each piece of each picture, dropping any further stored pieces."""
        pieces = self.layout.pieces
        wanted = features[:, : pieces * self.dimensions]
        return wanted.reshape(len(features) * pieces, self.dimensions)

    def _combine(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.layout.combine(values.reshape(-1, self.layout.pieces, values.shape[1]))


_UNREADABLE = (
    AttributeError,
    EOFError,
    KeyError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def default_descriptor(
    extractor: Extractor, mean: Features | None, bits: int = 1024, seed: int = 0
) -> Descriptor:
    """Random hyperplanes through `mean`; needs no training."""
    planes = random_hyperplanes(sum(extractor.channels), bits, np.random.default_rng(seed))
    centre = np.zeros(len(planes)) if mean is None else mean
    return Descriptor(extractor.name, extractor.fingerprint, "lsh", through(centre, planes))


def random_hyperplanes(dimensions: int, count: int, random: np.random.Generator) -> Matrix:
    """`[dimensions, count]` unit normals, in orthogonal blocks: those repeat each other least."""
    if dimensions > 2048:
        # Random signs are as good as orthogonal here, and their file is a tenth of the size.
        signs = random.integers(2, size=(dimensions, count), dtype=np.int8) * 2 - 1
        return np.asarray(signs / np.float32(np.sqrt(dimensions)), np.float32)
    widths = [min(dimensions, count - start) for start in range(0, count, dimensions)]
    blocks = [np.linalg.qr(random.standard_normal((dimensions, width))).Q for width in widths]
    return np.hstack(blocks).astype(np.float32)


def through(point: NDArray[Any], normals: NDArray[Any]) -> Matrix:
    """The matrix A of the hyperplanes with these normals that pass through `point`."""
    return np.vstack([normals, -point @ normals]).astype(np.float32)


def _affine(rows: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(rows @ matrix[:-1] + matrix[-1])


def _check_size(size: int, source: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{source} is larger than a descriptor may be (2 GiB)")
