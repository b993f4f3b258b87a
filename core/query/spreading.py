"""Scores spread between the best results and the marks, along the graph of nearest neighbours.

A picture among well-scored neighbours is likelier to match than one with the same score among
poorly scored ones.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.compiled import compiled
from core.query.rescoring import exchange, traded
from core.query.training_set import TrainingSet
from core.query.tuning import Tuning
from core.query.vectors import Codes, Numbers, Scores

_STEPS = 12
_SHARPNESS = 4  # A neighbour weighs its cosine to this power.


@dataclass(frozen=True, eq=False)
class Spreader:
    """Gives new scores to the pictures above `gate`, each from its own score and code alone.

    As with the rescorer, they trade scores among themselves.
    """

    gate: float
    nodes: Codes
    """The right marks, then the wrong ones, then the best results."""
    right: int
    marks: int
    wrong_weight: float
    values: Scores
    neighbours: int
    share: float
    """Of a score, the most that comes from neighbours."""
    reach: float
    """Neighbours at this cosine give half of that."""
    bits: int
    outputs: Scores
    scores: Scores

    def rescore(self, codes: Codes, scores: Scores) -> Scores:
        nearest = _nearest(_words(codes), _words(self.nodes), self.marks, self.neighbours)
        outputs = _Links(self, *nearest).pulled(scores, self.values)
        return traded(outputs, self.outputs, self.scores, scores)


class _Links:
    """From some pictures to their nearest nodes."""

    def __init__(self, graph: Spreader, nodes: Numbers, distances: Numbers) -> None:
        self.nodes = nodes
        weights = np.maximum(1 - 2 * distances / graph.bits, 0) ** _SHARPNESS
        weights[(self.nodes >= graph.right) & (self.nodes < graph.marks)] *= graph.wrong_weight
        whole = weights.sum(axis=1, keepdims=True) + graph.neighbours * graph.reach**_SHARPNESS
        self.weights = graph.share * weights / whole
        self.own = 1 - self.weights.sum(axis=1)
        self.same_as_right = ((distances == 0) & (self.nodes < graph.right)).any(axis=1)

    def spread(self, scores: Scores, values: Scores) -> Scores:
        return np.asarray(self.own * scores + np.vecdot(self.weights, values[self.nodes]))

    def pulled(self, scores: Scores, values: Scores) -> Scores:
        """Scores are cosines, so a copy of a right picture leads whatever its neighbours."""
        return np.where(self.same_as_right, scores + 2, self.spread(scores, values))


class Linked(NamedTuple):
    nodes: Codes
    nearest: tuple[Numbers, Numbers]
    """For each of the best results, some nodes and their distances."""


def link(examples: TrainingSet, best: Codes, tuning: Tuning) -> Linked:
    nodes = np.concatenate([examples.positives.codes, examples.negatives.codes, best])
    marks = len(nodes) - len(best)
    return Linked(nodes, _nearest(_words(best), _words(nodes), marks, tuning.neighbours))


def train_spreader(
    examples: TrainingSet, best: Linked, scores: Scores, gate: float, tuning: Tuning
) -> tuple[Spreader, Scores]:
    """The spreader, and its scores for the `best`: all whose `scores` pass `gate`."""
    right, wrong, bits = examples.positives.codes, examples.negatives.codes, examples.words.shape[1]
    marks = len(right) + len(wrong)
    # The more has been judged, the more the SVM knows of what neighbours would tell it.
    fading = tuning.marks_halving_spread / (tuning.marks_halving_spread + marks)
    share = tuning.least_spread + (tuning.most_spread - tuning.least_spread) * fading
    share *= 1 - tuning.words_spread_less * len(examples.words) * examples.trust_in_words(tuning)
    descending, nothing = np.sort(scores)[::-1], np.empty(0)
    values = np.concatenate([descending[[0, -1]].repeat([len(right), len(wrong)]), scores])
    settings = tuning.neighbours, share, tuning.neighbour_reach, bits
    graph = Spreader(
        gate,
        best.nodes,
        len(right),
        marks,
        examples.trust_in_negatives(tuning),
        values,
        *settings,
        nothing,
        nothing,
    )
    links = _Links(graph, *best.nearest)
    for _ in range(_STEPS):
        values[marks:] = links.spread(scores, values)
    outputs = links.pulled(scores, values)
    levels, given = exchange(outputs, descending)
    return replace(graph, outputs=levels, scores=given), np.interp(outputs, levels, given)


def _words(codes: Codes) -> NDArray[np.uint64]:
    # `np.pad` takes longer than finding a few pictures' neighbours.
    words = np.zeros((len(codes), -(-codes.shape[1] // 8)), np.uint64)
    words.view(np.uint8)[:, : codes.shape[1]] = codes
    return words


@compiled
def _nearest(
    codes: NDArray[np.uint64], nodes: NDArray[np.uint64], marks: int, count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The nearest nodes and their distances. An unjudged one at none is the picture itself."""
    found = np.zeros((len(codes), count), np.int64)
    distances = np.full((len(codes), count), 2**30, np.int64)
    columns, row = np.ascontiguousarray(nodes.T), np.empty(len(nodes), np.uint64)
    for picture in range(len(codes)):
        row[:] = 0
        for word in range(codes.shape[1]):
            own, column = codes[picture, word], columns[word]
            for node in range(len(column)):
                row[node] += _bits_in(own ^ column[node])
        near, apart = found[picture], distances[picture]
        for node in range(len(row)):
            distance, place = np.int64(row[node]), count - 1
            if distance < apart[place] and (distance or node < marks):
                while place and distance < apart[place - 1]:
                    near[place], apart[place] = near[place - 1], apart[place - 1]
                    place -= 1
                near[place], apart[place] = node, distance
    return found, distances


@compiled
def _bits_in(word: np.uint64) -> np.uint64:
    """LLVM knows this form, and makes it one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


def warm_up() -> None:
    """Compiles the kernel."""
    words = _words(np.zeros((2, 1), np.uint8))
    _nearest(words, words, 0, 1)
