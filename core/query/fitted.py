"""What is learned ahead of time from simulated sessions. `likethese eval fit` writes the file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from core.ensemble import Ensemble
from core.query.vectors import Vectors

FILE = Path(__file__).with_suffix(".npz")


@dataclass(frozen=True, eq=False)
class Fitted:
    reranking: Vectors
    """`[conditions, terms]`: what each of the reranker's terms weighs."""
    calibration: Ensemble

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, self.reranking, self.calibration.limits, *self.calibration.layers)

    @classmethod
    def load(cls, path: Path) -> "Fitted":
        with np.load(path) as file:
            reranking, limits, *layers = file.values()
        return cls(reranking, Ensemble(limits, tuple(layers)))


@cache
def shipped() -> Fitted:
    return Fitted.load(FILE)
