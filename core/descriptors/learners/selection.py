"""Recursive feature elimination (Guyon et al.) over a descriptor's bits."""

import numpy as np
from numpy.typing import NDArray

from core.descriptors.descriptor import Descriptor
from core.descriptors.learners.basis import Basis
from core.svm import one_against_rest, standardise

_COST = 10.0


def shorten(descriptor: Descriptor, basis: Basis, bits: int) -> Descriptor:
    """At most `bits` of the descriptor's bits: those that the basis classes need most."""
    if descriptor.bits <= bits:
        return descriptor
    return descriptor.select(eliminate(descriptor.binary(basis.features), basis.members, bits))


def eliminate(codes: NDArray[np.bool_], members: NDArray[np.bool_], count: int) -> NDArray[np.intp]:
    """Drops the half of the columns that the classes' SVMs weigh least, until `count` remain."""
    kept = np.arange(codes.shape[1])
    while len(kept) > count:
        weights = one_against_rest(standardise(codes[:, kept])[0], members, _COST)[:-1]
        ranking = np.argsort(-np.square(weights).sum(1), kind="stable")
        kept = np.sort(kept[ranking[: max(count, len(kept) // 2)]])
    return kept
