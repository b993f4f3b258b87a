"""What is learned ahead of time from boxed pictures. `likethese eval fit-outlines` writes it."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from core.ensemble import Array, Ensemble

FILE = Path(__file__).with_suffix(".npz")


class Fitted(NamedTuple):
    """Each network gives the chance that..."""

    region: Ensemble
    """...a stored region lies on the thing."""
    extent: Ensemble
    """...a union of regions overlaps its box by half."""
    patch: Ensemble
    """...a patch lies in its box."""
    cell: Ensemble
    """...a cell of SAM's finer grid does."""
    mask: Ensemble
    """...a mask's box overlaps it by half."""
    outline: Ensemble
    """...a mask is an object that no better mask has found."""
    foreground: Array
    """Weights and a bias, by which SAM's features tell any object from its surroundings."""

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"foreground": self.foreground}
        for name, (limits, layers) in zip(self._fields, self[:-1], strict=False):
            arrays |= {f"{name}.{n}": array for n, array in enumerate([limits, *layers])}
        with path.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Fitted":
        def ensemble(name: str) -> Ensemble:
            limits, *layers = (file[key] for key in file if key.startswith(f"{name}."))
            return Ensemble(limits, tuple(layers))

        with np.load(path) as file:
            return cls._make([*map(ensemble, cls._fields[:-1]), file["foreground"]])


@cache
def shipped() -> Fitted:
    return Fitted.load(FILE)
