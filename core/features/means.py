"""The published models' mean vectors over assorted pictures and texts."""

from pathlib import Path
from typing import Literal

import numpy as np

from core.features.extractor import Features
from core.features.weights import Checkpoint

MEANS = Path(__file__).with_name("means.npz")


def shipped_mean(checkpoint: Checkpoint, of: Literal["image", "region", "text"]) -> Features | None:
    """None for other weights."""
    with np.load(MEANS) as means:
        mean: Features | None = means.get(f"{checkpoint.sha256}-{of}")
    return mean
