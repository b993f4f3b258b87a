"""Groups a picture's square grid of patches into regions."""

import math

import numpy as np
from numpy.typing import NDArray

from core.decoding.exif import Box
from core.features.extractor import Features

Masks = NDArray[np.float32]
"""`[regions, patches]`: how much each patch belongs to each region."""

# Of a patch's place, beside its unit-length features. Low, so that like things join though apart.
_PLACE_WEIGHT = 0.25


def clustered(patches: Features, count: int) -> Masks:
    """Ward's clusters, on what sets each patch apart from the rest of its picture."""
    from scipy.cluster.hierarchy import linkage

    size, side = len(patches), math.isqrt(len(patches))
    apart = patches - patches.mean(axis=0)
    apart /= np.maximum(np.linalg.norm(apart, axis=1, keepdims=True), 1e-12)
    places = np.indices((side, side), np.float32).reshape(2, -1).T * (_PLACE_WEIGHT / side)
    points = np.hstack([apart, places])
    products = points @ points.T
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    merges = linkage(np.sqrt(np.maximum(squares[np.triu_indices(size, 1)], 0)), "ward")
    # Merge `n` makes cluster `size + n`. SciPy's own cuts give fewer clusters where heights tie.
    roots = list(range(2 * size - count))
    for merge, (one, other) in reversed(list(enumerate(merges[: size - count, :2].tolist()))):
        roots[int(one)] = roots[int(other)] = roots[size + merge]
    return np.equal.outer(np.unique(roots), roots[:size]).astype(np.float32)


def boxes_of(masks: Masks) -> Features:
    """Around each one's largest connected part: the middle of all its parts may lie on none."""
    from scipy import ndimage

    side = math.isqrt(masks.shape[1])
    within_a_mask = np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0)))
    parts, _ = ndimage.label(masks.reshape(-1, side, side), within_a_mask)
    extents, sizes = ndimage.find_objects(parts), np.bincount(parts.ravel())
    sizes[0] = 0
    largest = (extents[each[sizes[each].argmax()] - 1] for each in parts.reshape(len(masks), -1))
    boxes = [(across.start, down.start, across.stop, down.stop) for _, down, across in largest]
    return np.divide(boxes, side, dtype=np.float32)


def covered_by(box: Box, patches: int) -> Masks:
    """One mask: the share of each patch that lies in the box, beside the largest share."""
    edges = np.linspace(0, 1, math.isqrt(patches) + 1)
    across, down = (np.diff(edges.clip(box[axis], box[axis + 2])) for axis in (0, 1))
    return np.outer(down / down.max(), across / across.max()).reshape(1, -1).astype(np.float32)
