"""The record of what made a collection's codes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from sqlalchemy import Connection, select

from app.errors import ConflictError
from app.storage.schema import collection, encodings
from app.storage.store import log_change, read_state, require_epoch
from core.descriptors.descriptor import Descriptor
from core.descriptors.encoder import Encoder, Stored
from core.features.catalog import load_text_encoder
from core.features.extractor import Features
from core.features.text import TextEncoder
from core.query import Examples, augment, pool_copies

THUMBNAIL_SIDE = 384
_VECTOR = np.dtype("<f2")


def pack_vector(stored: Stored) -> bytes:
    return stored.astype(_VECTOR).tobytes()


def unpack_codes(codes: Sequence[bytes], bits: int) -> np.typing.NDArray[np.uint8]:
    return np.frombuffer(b"".join(codes), np.uint8).reshape(len(codes), -(-bits // 8))


@dataclass(frozen=True)
class Encoding:
    """A descriptor and its models, or just a code length where codes were imported."""

    epoch: str
    bits: int
    descriptor: Descriptor | None = None
    models: Path | None = None

    @classmethod
    def of(cls, descriptor: Descriptor, models: Path | None) -> "Encoding":
        epoch = hashlib.sha256(descriptor.to_bytes()).hexdigest()[:16]
        return cls(epoch, descriptor.bits, descriptor, models)

    @classmethod
    def imported(cls, bits: int) -> "Encoding":
        return cls(f"imported-{bits}", bits)

    @classmethod
    def read(cls, connection: Connection, models: Path | None) -> "Encoding":
        row = connection.execute(select(encodings)).one()
        descriptor = Descriptor.from_bytes(row.descriptor) if row.descriptor else None
        return cls(row.epoch, row.bits, descriptor, models)

    def install(self, writing: Connection) -> None:
        """Make this the collection's encoding; the same transaction must supply its codes."""
        stored = self.descriptor.to_bytes() if self.descriptor else None
        writing.execute(encodings.delete())
        writing.execute(
            encodings.insert().values(epoch=self.epoch, bits=self.bits, descriptor=stored)
        )
        writing.execute(collection.update().values(epoch=self.epoch))
        log_change(writing, range(1, read_state(writing).next_id))

    def require_current(self, writing: Connection) -> None:
        require_epoch(writing, self.epoch)

    @cached_property
    def encoder(self) -> Encoder:
        if self.descriptor is None:
            raise ConflictError(
                "This collection holds imported codes and has no model, so it takes no pictures."
            )
        return Encoder(self.descriptor, self.models)

    @cached_property
    def text_encoder(self) -> TextEncoder | None:
        return load_text_encoder(self.descriptor.features, self.models) if self.descriptor else None

    @property
    def min_side(self) -> int:
        """Stored pictures and query examples are decoded alike, so that their codes agree."""
        return max(self.encoder.min_side, THUMBNAIL_SIDE)

    def encode(self, image: Image.Image, *, augmented: bool = False) -> tuple[bytes, bytes]:
        """Its code and its packed features; if `augmented`, pooled with altered copies."""
        copies = augment(image) if augmented else [image]
        stored = self.encoder.extract([self.encoder.prepare(copy) for copy in copies])
        if augmented:
            stored = pool_copies(stored)
        return self.encoder.codes(stored)[0].tobytes(), pack_vector(stored[0])

    def load_model(self) -> None:
        self.encode(Image.new("RGB", (64, 64)))

    def warm_up(self) -> None:
        if self.descriptor:
            self.load_model()
        if self.text_encoder:
            self.text_encoder.warm_up()

    def unpack_vectors(self, vectors: Sequence[bytes]) -> Stored:
        # A row keeps any further regions that an earlier descriptor stored.
        width = sum(self.encoder.extractor.channels)
        joined = b"".join(vector[: width * _VECTOR.itemsize] for vector in vectors)
        return np.frombuffer(joined, _VECTOR).reshape(len(vectors), width)

    def features(self, vectors: Sequence[bytes | None]) -> Features | None:
        """What a query can rescore with, if every picture has it."""
        present = [vector for vector in vectors if vector is not None]
        if self.descriptor is None or len(present) < len(vectors):
            return None
        return self.encoder.query_features(self.unpack_vectors(present))

    def examples(self, codes: Sequence[bytes], vectors: Sequence[bytes | None]) -> Examples:
        return Examples(unpack_codes(codes, self.bits), self.features(vectors))
