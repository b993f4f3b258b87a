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
    limits: Vectors
    """`[2, inputs]`: the range that the networks have seen, beyond which they cannot be trusted."""
    layers: tuple[Vectors, ...]
    """The calibrating networks: `[networks, inputs + 1, outputs]`, where the last row is a bias."""

    def logits(self, inputs: Vectors) -> Vectors:
        """The networks' mean, which is steadier than any one of them."""
        inputs = inputs.clip(*self.limits)
        for layer in self.layers:
            outputs = inputs @ layer[:, :-1] + layer[:, -1:]
            inputs = np.maximum(outputs, 0)
        return np.asarray(outputs.mean(axis=0)[:, 0])

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, self.reranking, self.limits, *self.layers)

    @classmethod
    def load(cls, path: Path) -> "Fitted":
        with np.load(path) as file:
            reranking, limits, *layers = file.values()
        return cls(reranking, limits, tuple(layers))


@cache
def shipped() -> Fitted:
    return Fitted.load(FILE)
