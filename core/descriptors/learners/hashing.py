"""The baselines: random hyperplanes (LSH) and iterative quantisation (ITQ, Gong and Lazebnik)."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from tqdm import trange

from core.descriptors.descriptor import (
    Descriptor,
    Matrix,
    default_descriptor,
    random_hyperplanes,
    through,
)
from core.descriptors.learners.basis import Basis
from core.features.extractor import Features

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
    canonical = canonical_axes(rows, basis.members)[:, :bits]
    rotation = quantising_rotation(rows @ canonical, bits, basis.random())
    return basis.descriptor("cca-itq", through(basis.mean, axes @ canonical @ rotation))


def canonical_axes(rows: Features, members: NDArray[np.bool_]) -> Matrix:
    """The directions of centred rows that correlate with the classes, scaled by how well."""
    total, between = scatters(rows, members)
    dimensions = len(total)
    total += (_RIDGE * np.trace(total) / dimensions + 1e-9) * np.eye(dimensions)
    squares, axes = linalg.eigh(between, total)
    scaled = axes * np.sqrt(np.maximum(squares, 0))
    return np.asarray(scaled[:, ::-1][:, : members.shape[1] - 1], np.float32)


def scatters(
    rows: Features, members: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The scatter of centred rows: in all, and between the classes."""
    wide = rows.astype(np.float64)
    sums = wide.T @ members / np.sqrt(members.sum(0))
    return wide.T @ wide, sums @ sums.T


def quantising_rotation(rows: Features, bits: int, random: np.random.Generator) -> Matrix:
    """`[d, bits]`: turns centred rows towards the corners of the cube. `bits` may exceed `d`."""
    rotation = _nearest_orthogonal(random_hyperplanes(rows.shape[1], bits, random))
    for _ in trange(_ROUNDS, desc="ITQ", leave=False):
        rotation = _nearest_orthogonal(rows.T @ np.sign(rows @ rotation))
    return rotation


def _nearest_orthogonal(matrix: Matrix) -> Matrix:
    left, _, right = linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
