"""A few pictures that are as unlike each other as the collection allows."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from core.labels.embedding import Embeddings, as_directions, embed_stored
from core.query.corpus import Corpus
from core.query.vectors import Ids, Numbers, Vectors, unit

_LEAST_POOL = 8192
_MOST_SPARE = 40_000
_CELL = 1024
_THINNING = 4
_PICTURES_PER_PENALTY = 150
_UNWHITENED = 0.1


def random_sample(ids: Ids, size: int, seed: int) -> Ids:
    """A larger size with the same seed adds to a smaller one."""
    return np.random.default_rng(seed).permutation(ids)[:size]


def diverse_sample(ids: Ids, size: int, seed: int, corpus: Corpus) -> Ids:
    """A typical picture of each of `size` clusters, which are found in a random pool."""
    pool = random_sample(ids, max(_LEAST_POOL, size + min(3 * size, _MOST_SPARE)), seed)
    if len(pool) <= size:
        return pool
    vectors, random = _whitened(embed_stored(pool, corpus)), np.random.default_rng(seed)
    chosen = np.arange(len(pool))
    while len(chosen) > size:
        # A cell's edge cuts clusters in two. The next, smaller round joins them again.
        count = size if len(chosen) <= _CELL else max(size, len(chosen) // _THINNING)
        clusters = _clusters(vectors, _cells(vectors, chosen, random), count)
        chosen = np.sort([_typical(vectors, members, random) for members in clusters])
    return pool[chosen]


def _whitened(rows: Embeddings) -> Vectors:
    """Otherwise a few broad kinds decide all distances, and hide what tells their members apart.

    It goes only part of the way, or the members of a common kind would no longer be alike.
    """
    vectors = as_directions(rows)
    vectors -= vectors.mean(axis=0)
    first = vectors[:_LEAST_POOL]
    variances, axes = np.linalg.eigh(first.T @ first)
    penalty = max(len(first) / _PICTURES_PER_PENALTY, 1)
    return unit(vectors @ (axes * np.sqrt(_UNWHITENED + penalty / (variances + penalty))))


def _cells(vectors: Vectors, rows: Numbers, random: np.random.Generator) -> list[Numbers]:
    """Halves, and halves of those, each cut across about the widest direction."""
    if len(rows) <= _CELL:
        return [rows]
    some = vectors[random.choice(rows, _CELL, replace=False)]
    some -= some.mean(axis=0)
    direction = some[0]
    for _ in range(4):
        direction = unit(some @ direction @ some)
    halves = np.array_split(rows[np.argsort(vectors[rows] @ direction, stable=True)], 2)
    return [cell for half in halves for cell in _cells(vectors, half, random)]


def _clusters(vectors: Vectors, cells: list[Numbers], count: int) -> list[Numbers]:
    """By average linkage within each cell. The closest pairs of all cells are joined first."""
    pairs, heights = [], []
    for cell in cells:
        own, members = vectors[cell], cell.tolist()
        tree = linkage(squareform((1 - own @ own.T).clip(0), checks=False), "average")
        for left, right in tree[:, :2].astype(np.int64).tolist():
            pairs.append((members[left], members[right]))
            members.append(members[left])
        heights.append(tree[:, 2])
    rows = np.concatenate(cells)
    joined = np.array(pairs)[np.argsort(np.concatenate(heights), stable=True)[: len(rows) - count]]
    graph = coo_array((np.ones(len(joined)), joined.T), (len(vectors),) * 2)
    numbers = connected_components(graph, directed=False)[1][rows]
    order = np.argsort(numbers, stable=True)
    return np.split(rows[order], np.flatnonzero(np.diff(numbers[order])) + 1)


def _typical(vectors: Vectors, members: Numbers, random: np.random.Generator) -> int:
    """One of the more central half, so that each seed gives another sample."""
    own = vectors[members]
    central = np.argsort(-own @ own.sum(axis=0), stable=True)[: max(2, len(members) // 2)]
    return int(members[random.choice(central)])
