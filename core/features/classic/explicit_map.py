"""Vedaldi and Zisserman's explicit map for the intersection kernel, with one sample (r = 1)."""

import numpy as np
from numpy.typing import NDArray

EXPANSION = 3
_PERIODS = np.arange(0.4, 1.25, 0.05)


def lift(histograms: NDArray[np.float32], period: float) -> NDArray[np.float32]:
    """`[..., d]` to `[..., 3d]`, so that inner products approximate `sum(min(x, y))`."""
    phase = np.float32(period) * np.log(np.maximum(histograms, np.float32(1e-12)))
    root = np.sqrt(histograms)
    constant = np.float32(np.sqrt(period * _spectrum(0)))
    wave = np.float32(np.sqrt(2 * period * _spectrum(period))) * root
    return np.concatenate([constant * root, wave * np.cos(phase), wave * np.sin(phase)], axis=-1)


def best_period(histograms: NDArray[np.float32]) -> float:
    """The sampling period whose kernel on these rows has the least absolute error."""
    exact = np.array([np.minimum(row, histograms).sum(1) for row in histograms])

    def error(period: float) -> float:
        lifted = lift(histograms, period)
        return float(np.abs(lifted @ lifted.T - exact).sum())

    return min(map(float, _PERIODS), key=error)


def _spectrum(frequency: float) -> float:
    return 2 / np.pi / (1 + 4 * frequency**2)
