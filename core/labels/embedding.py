"""Whole pictures as rows of one length and scale, whatever the collection's encoding."""

import numpy as np
from numpy.typing import NDArray

from core.query.corpus import Corpus
from core.query.training import finest
from core.query.vectors import Examples, Ids, Vectors, unit

Embeddings = NDArray[np.int8]
"""A kilobyte a picture. Sums of their products are exact, so a picture can be taken out again."""

AT_ONCE = 1024  # 1024 * 127**2 < 2**24, so float32 holds those sums.
_WIDEST = 2048
_DEVIATION = 32


def embed(examples: Examples, corpus: Corpus) -> Embeddings:
    rows = finest(examples, corpus)
    if (width := rows.shape[1]) > _WIDEST:
        rows = unit(np.add.reduceat(rows, np.arange(_WIDEST) * width // _WIDEST, axis=1))
    return np.asarray(np.rint(rows * length(rows)).clip(-127, 127), np.int8)


def embed_stored(ids: Ids, corpus: Corpus) -> Embeddings:
    rows = np.empty((len(ids), min(corpus.bits, _WIDEST)), np.int8)
    step = AT_ONCE * rows.shape[1] // corpus.bits
    for at in range(0, len(ids), step):
        rows[at : at + step] = embed(corpus.examples(ids[at : at + step]), corpus)
    return rows


def length(rows: Embeddings | Vectors) -> float:
    return float(_DEVIATION * rows.shape[1] ** 0.5)


def as_directions(rows: Embeddings) -> Vectors:
    return np.asarray(rows * np.float32(1 / length(rows)), np.float32)
