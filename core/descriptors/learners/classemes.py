"""Classemes: each bit is a classifier for one named class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.descriptors.descriptor import Descriptor, Matrix, through
from core.descriptors.learners.basis import Basis
from core.descriptors.learners.lp_beta import fit_lp_beta
from core.features.extractor import Extractor, Features


def classemes(basis: Basis) -> Descriptor:
    tasks = list(np.where(basis.members.T, 1, -1).astype(np.int8))
    matrix = fit_lp_beta(basis.features, basis.extractor.channels, tasks, basis.random())
    return replace(basis.descriptor("classemes", matrix), labels=basis.classes)


def word_classemes(
    extractor: Extractor, words: Sequence[str], directions: Features, centre: Features
) -> Descriptor:
    """A word's bit is set when a picture is more like it than the picture `centre` is."""
    normals = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    matrix = through(centre, normals.T)
    return Descriptor(extractor.name, extractor.fingerprint, "classemes", matrix, tuple(words))


def split_evenly(descriptor: Descriptor, features: Features) -> Descriptor:
    """Moves each threshold from zero to the median: a bit that is seldom set says little."""
    medians = np.median(descriptor.project(features), axis=0)
    matrix: Matrix = descriptor.matrix.copy()
    matrix[-1] -= medians
    if descriptor.platt is None:
        return replace(descriptor, matrix=matrix)
    slopes, offsets = descriptor.platt
    return replace(descriptor, matrix=matrix, platt=np.array([slopes, offsets + slopes * medians]))
