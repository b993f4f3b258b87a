"""A checkpoint's weights, as the graph builders read them."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from core.features.graph import Affine, Array


class Tensors:
    """The tensors of a safetensors file, read on demand."""

    def __init__(self, path: Path) -> None:
        self._file: Any = safe_open(path, "np")

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(name), np.float32)

    def affine(self, name: str) -> Affine:
        return Affine(self[f"{name}.weight"], self[f"{name}.bias"])

    def layers(self, prefix: str) -> list[str]:
        names = self._file.keys()
        numbers = {n.removeprefix(prefix).split(".")[0] for n in names if n.startswith(prefix)}
        return [f"{prefix}{number}" for number in range(len(numbers))]


def resampled(positions: Array, grid: int) -> Array:
    """PyTorch's bicubic interpolation (Keys' kernel, a = -0.75) of a square grid of vectors."""
    size = round(len(positions) ** 0.5)
    centres = (np.arange(grid) + 0.5) * size / grid - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = abs(taps - centres[:, None])
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    mix = np.zeros((grid, size))
    np.add.at(mix, (np.arange(grid)[:, None], taps.clip(0, size - 1).astype(int)), shares)
    return np.asarray(np.kron(mix, mix) @ positions, np.float32)
