"""What is learned ahead of time from simulated sessions. `likethese eval fit` writes the file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from core.query.vectors import Vectors

FILE = Path(__file__).with_suffix(".npz")


@dataclass(frozen=True, eq=False)
class Fitted:
    reranking: Vectors
    """`[conditions, terms]`: what each of the reranker's terms weighs."""
    layers: tuple[Vectors, ...]
    """The calibrating network. The last row of each layer is its bias."""

    def logits(self, inputs: Vectors) -> Vectors:
        for layer in self.layers[:-1]:
            inputs = np.maximum(inputs @ layer[:-1] + layer[-1], 0)
        return np.asarray(inputs @ self.layers[-1][:-1] + self.layers[-1][-1])[:, 0]

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, self.reranking, *self.layers)

    @classmethod
    def load(cls, path: Path) -> "Fitted":
        with np.load(path) as file:
            reranking, *layers = file.values()
        return cls(reranking, tuple(layers))


@cache
def shipped() -> Fitted:
    return Fitted.load(FILE)
