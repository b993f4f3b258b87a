"""The codes and queries that benchmarks run on."""

import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Protocol

import numpy as np

from core.errors import InputError
from core.query.corpus import Corpus
from core.query.engine import rank
from core.query.question import Options, Query
from core.query.vectors import Examples, Vectors, signs
from index.interface import BitWeights, Codes, Ids
from index.local import LocalIndex

_CHUNK = 2**18
_KEPT_VARIANCE = 0.8
_EXAMPLES = 5
_BACKGROUND = 1024


class CodeGenerator(Protocol):
    name: str
    bits: int

    def draw(self, count: int, random: np.random.Generator) -> Codes: ...

    def examples(self, random: np.random.Generator) -> Codes:
        """What a user might give as the positives of one query."""


def chunks(generator: CodeGenerator, start: int, stop: int) -> Iterator[tuple[Ids, Codes]]:
    """Ids `start + 1` to `stop` with their codes, the same in every run."""
    for first in range(start, stop, _CHUNK):
        count = min(_CHUNK, stop - first)
        yield np.arange(count) + first + 1, generator.draw(count, np.random.default_rng([1, first]))


def queries(generator: CodeGenerator, count: int) -> list[BitWeights]:
    """The weights that the engine would scan with, for queries of a few examples each."""
    random = np.random.default_rng(2)
    with closing(LocalIndex(generator.bits)) as index:
        index.add(np.arange(_BACKGROUND) + 1, generator.draw(_BACKGROUND, random))
        corpus, options = Corpus(index), Options(rerank=False)
        asked = [example_query(generator, random) for _ in range(count)]
        return [rank(query, corpus, options).model.weights for query in asked]


def example_query(generator: CodeGenerator, random: np.random.Generator) -> Query:
    return Query(positive_examples=Examples(generator.examples(random)))


def before_sign(sample: Vectors) -> Vectors:
    """A projection on the leading principal components of codes, given as their signs.

    It recovers, nearly, the values whose signs they are.
    """
    variances, axes = np.linalg.eigh(sample.T @ sample)
    leading = axes[:, np.cumsum(variances) > (1 - _KEPT_VARIANCE) * variances.sum()]
    return np.asarray(leading @ leading.T)


class RandomCodes:
    """Uniformly random bits: nothing to prune by, so the worst case."""

    name = "random"

    def __init__(self, bits: int = 1024) -> None:
        self.bits = bits

    def draw(self, count: int, random: np.random.Generator) -> Codes:
        return random.bit_generator.random_raw((count, self.bits // 64)).view(np.uint8)

    def examples(self, random: np.random.Generator) -> Codes:
        return self.draw(_EXAMPLES, random)


class RealCodes:
    """The `codes` and `labels` of an .npz file."""

    name = "real"

    def __init__(self, path: Path) -> None:
        try:
            with np.load(path) as file:
                self.codes: Codes = file["codes"]
                labels = file["labels"]
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not an .npz file with `codes` and `labels`") from error
        codes = self.codes
        if codes.dtype != np.uint8 or codes.ndim != 2 or labels.shape != codes.shape[:1]:
            raise InputError(f"{path} needs `codes` as uint8[n, bits/8] and n `labels`")
        self.bits = 8 * codes.shape[1]
        classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        self.classes = [rows for rows in classes if len(rows) >= _EXAMPLES]
        self.labels = np.full(len(codes), -1)
        for label, rows in enumerate(self.classes):
            self.labels[rows] = label
        if not self.classes or not self.bits:
            raise InputError(f"{path} has no label with {_EXAMPLES} codes or more")

    def draw(self, count: int, random: np.random.Generator) -> Codes:
        return self.codes[random.integers(len(self.codes), size=count)]

    def examples(self, random: np.random.Generator) -> Codes:
        rows = self.classes[random.integers(len(self.classes))]
        return np.asarray(self.codes[random.choice(rows, _EXAMPLES, replace=False)])


class RealisticCodes:
    """Any number of new codes, with each real class's mean and covariance.

    A new code is `sign(mean + (r1 + r2 + r3) / sqrt(3))`, where the r are the differences from the
    class mean of three random members of one class, before their sign.
    """

    name = "realistic"

    def __init__(self, real: RealCodes) -> None:
        self.bits = real.bits
        self.examples = real.examples
        projection = before_sign(signs(real.draw(2**14, np.random.default_rng(0)), real.bits))
        self._thirds = []
        for rows in real.classes:
            values = signs(real.codes[rows], real.bits) @ projection
            mean = values.mean(axis=0)
            third = mean / 3 + (values - mean) / 3**0.5
            # Three add up within an int8. The sixth makes `sum > 0` round to the nearest sign.
            self._thirds.append(np.rint(third * 41 / np.abs(third).max() + 1 / 6).astype(np.int8))
        sizes = np.array([len(rows) for rows in real.classes])
        self._shares = sizes / sizes.sum()

    def draw(self, count: int, random: np.random.Generator) -> Codes:
        codes = self.of_classes(random.multinomial(count, self._shares), random)
        return codes.take(random.permutation(count), axis=0)

    def of_classes(self, sizes: Ids, random: np.random.Generator) -> Codes:
        """So many of each class in turn."""
        parts = []
        for thirds, size in zip(self._thirds, sizes, strict=True):
            first, second, third = random.integers(len(thirds), size=(3, size))
            values = thirds[first]
            values += thirds[second]
            values += thirds[third]
            parts.append(np.packbits(values > 0, axis=1, bitorder="little"))
        return np.concatenate(parts)
