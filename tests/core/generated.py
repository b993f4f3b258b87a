"""Labelled collections made from random vectors, on the real index."""

from dataclasses import replace

import numpy as np

from core.descriptors.descriptor import Descriptor, random_hyperplanes, through
from core.evaluation.labelled import Labelled
from core.query.vectors import unit
from index.local import LocalIndex

WIDTH = 256


def centres(count):
    return unit(np.random.default_rng(1).standard_normal((count, WIDTH), np.float32))


def encoded(labels, vectors, bits=1024, features=True):
    width = vectors.shape[1]
    planes = through(np.zeros(width), random_hyperplanes(width, bits, np.random.default_rng(2)))
    made = Labelled.of(labels, vectors, Descriptor("made", "made", "lsh", planes), LocalIndex)
    return made if features else replace(made, features=None, descriptor=None)


def blobs(sizes, *, bits=1024, noise=1.0, features=True, around=None):
    """Clusters that any method tells apart, for tests that need the right answer to be certain.

    They are of these sizes, in order: ids 1 to sizes[0] have label 0.
    """
    labels = np.repeat(np.arange(len(sizes)), sizes)
    scatter = unit(np.random.default_rng(0).standard_normal((len(labels), WIDTH), np.float32))
    vectors = unit((centres(len(sizes)) if around is None else around)[labels] + noise * scatter)
    return encoded(labels, vectors, bits, features)


def examples_of(pictures, ids):
    return pictures.corpus.examples(np.array(ids, np.int64))


def share_right(pictures, ids, label=0):
    return np.mean(pictures.labels[ids - 1] == label)
