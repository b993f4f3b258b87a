"""Labelled collections made from random vectors, on the real index."""

from dataclasses import replace

import numpy as np

from core.descriptors.descriptor import Descriptor, random_hyperplanes, through
from core.query.engine import rank
from core.query.vectors import unit
from index.local import LocalIndex
from lab.evaluation.labelled import Labelled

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


def lifelike(classes, each, *, bits=256, noise=1.0):
    """Classes that overlap as real ones do, so that better methods score higher and none scores 1.

    They come in families of four. Pictures show their subject more or less plainly, and vary most
    along a few directions that say nothing of it. Also returns each class's direction.
    """
    random, width = np.random.default_rng(0), 96

    def directions(count):
        return unit(random.standard_normal((count, width), np.float32))

    subjects = unit(directions(classes) + 0.7 * directions(classes)[np.arange(classes) // 4])
    labels = random.permutation(np.repeat(np.arange(classes), each))
    plainness = random.uniform(0.4, 1.3, (len(labels), 1)).astype(np.float32)
    styles = random.standard_normal((len(labels), 4), np.float32) @ directions(4)
    scatter = noise * directions(len(labels))
    vectors = unit(plainness * subjects[labels] + 0.25 * styles + scatter)
    return encoded(labels, vectors, bits), subjects


def examples_of(pictures, ids):
    return pictures.corpus.examples(np.array(ids, np.int64))


def first(count, *question, **more):
    return rank(*question, depth=count, **more).page(count).results


def accepted(model, pictures, ids=None):
    ids = np.arange(len(pictures.labels)) + 1 if ids is None else np.array(ids, np.int64)
    return model.accepts(ids, pictures.corpus.pictures)


def share_right(pictures, ids, label=0):
    return np.mean(pictures.labels[ids - 1] == label)
