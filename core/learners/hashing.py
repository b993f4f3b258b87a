"""The baselines: random hyperplanes (LSH) and iterative quantisation (ITQ, Gong and Lazebnik)."""

import numpy as np
from scipy import linalg
from tqdm import trange

from core.descriptor import Descriptor, Matrix, default_descriptor, random_hyperplanes, through
from core.features.extractor import Features
from core.learners.basis import Basis

_ROUNDS = 30
_RIDGE = 1.0
"""Added to the covariance in CCA, in units of the mean variance along an axis."""


def lsh(basis: Basis, bits: int) -> Descriptor:
    return default_descriptor(basis.extractor, basis.mean, bits, basis.seed)


def itq(basis: Basis, bits: int) -> Descriptor:
    axes, rows = basis.principal
    rotation = quantising_rotation(rows[:, :bits], bits, basis.random())
    return basis.descriptor("itq", through(basis.mean, axes[:, :bits] @ rotation))


def cca_itq(basis: Basis, bits: int) -> Descriptor:
    axes, rows = basis.principal
    canonical = canonical_axes(rows, basis.members.astype(np.float32))[:, :bits]
    rotation = quantising_rotation(rows @ canonical, bits, basis.random())
    return basis.descriptor("cca-itq", through(basis.mean, axes @ canonical @ rotation))


def canonical_axes(rows: Features, members: Features) -> Matrix:
    """The directions of centred rows that correlate with the classes, scaled by how well."""
    dimensions = rows.shape[1]
    total = (rows.T @ rows).astype(np.float64)
    total += (_RIDGE * np.trace(total) / dimensions + 1e-9) * np.eye(dimensions)
    sums = rows.T @ members / np.sqrt(members.sum(0))
    squares, axes = linalg.eigh(sums @ sums.T, total)
    scaled = axes * np.sqrt(np.maximum(squares, 0))
    return np.asarray(scaled[:, ::-1][:, : members.shape[1] - 1], np.float32)


def quantising_rotation(rows: Features, bits: int, random: np.random.Generator) -> Matrix:
    """`[d, bits]`: turns centred rows towards the corners of the cube. `bits` may exceed `d`."""
    rotation = _nearest_orthogonal(random_hyperplanes(rows.shape[1], bits, random))
    for _ in trange(_ROUNDS, desc="ITQ", leave=False):
        rotation = _nearest_orthogonal(rows.T @ np.sign(rows @ rotation))
    return rotation


def _nearest_orthogonal(matrix: Matrix) -> Matrix:
    left, _, right = linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
