"""An example together with its mirrored, turned and shifted copies, as one example.

To a linear model, the copies' mean is as good as the copies. As separate positives they would
also vouch for each other, and the query would seem surer than it is.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.features import augmentation


def augment(image: Image.Image) -> list[Image.Image]:
    """The picture, then its copies."""
    return [image, *augmentation.augment(image)]


def pool_copies(features: NDArray[np.floating]) -> NDArray[np.float16]:
    """`[copies, F]` to `[1, F]`: their mean, at the first one's length."""
    mean = features.mean(axis=0, keepdims=True, dtype=np.float32)
    length = np.linalg.norm(features[0].astype(np.float32))
    return np.asarray(mean * (length / max(float(np.linalg.norm(mean)), 1e-12)), np.float16)
