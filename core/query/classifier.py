"""A trained query. It scores each picture alone, so pages, exports and concepts all agree."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.query.corpus import Examples, Scores, Vectors, signs


@dataclass(frozen=True, eq=False)
class Classifier:
    weights: Vectors
    cutoff: float

    def scores(self, examples: Examples) -> Scores:
        return signs(examples.codes, len(self.weights)) @ self.weights.astype(np.float64)

    def accepts(self, examples: Examples) -> NDArray[np.bool_]:
        return self.scores(examples) > self.cutoff

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, weights=self.weights, cutoff=self.cutoff)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Classifier":
        with np.load(io.BytesIO(data)) as stored:
            return cls(stored["weights"], float(stored["cutoff"]))
