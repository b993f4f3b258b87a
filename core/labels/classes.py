"""One model over classes that exclude each other: ridge regression, and two calibrations.

A softmax says which class a picture is, if it is any. It is fitted to the training pictures'
leave-one-out scores, which ridge regression has in closed form. A logistic regression then says
whether the picture is of that class at all, from how like it is beside the class's own pictures.
Both start from weights that were fitted to many collections, so one picture a class is enough.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, log_softmax, logit, softmax

from core.labels.embedding import AT_ONCE, Embeddings, as_directions, length
from core.query.vectors import Numbers, Scores, Vectors

_SCORES_AT_ONCE = 2**20
_LEAST_CALIBRATED, _MOST_CALIBRATED = 200, 2000
RIVALS = 16
_MOST_FOR_OFFSET = 30
_WRONG_LABELS = 0.05  # The share that is expected. Calibration allows for them too.
_LEAST_LISTED = 0.1
_PRIOR_VARIANCE = 4
_USUAL_COHESION = 0.5
_ABSENT = -1e3
_SUSPECTS = 5000


class Weights(NamedTuple):
    """What `likethese eval classes --fit` prints."""

    softmax: tuple[float, ...] = (4.26, 13.93, 7.78)
    """Of the three `_scores`, before a collection's own labels have moved them."""
    known: tuple[float, ...] = (-5.37, 5.88, -3.68, 6.71, 2.34, 1.59, -2.74, -4.67, 3.78)
    """Of each column of `Classes.evidence`."""


FITTED = Weights()


class Mistakes(NamedTuple):
    """The likeliest first."""

    places: Numbers
    suggested: Numbers
    probabilities: Scores
    """That the given label is wrong."""

    @classmethod
    def of(cls, places: Numbers, suggested: Numbers, doubts: Scores) -> "Mistakes":
        """`doubts` are the held-out log odds of the suggestions against the labels."""
        probabilities = expit(doubts + logit(_WRONG_LABELS))
        listed = np.count_nonzero(probabilities >= _LEAST_LISTED)
        order = np.argsort(-doubts, stable=True)[:listed]
        return cls(places[order], suggested[order], probabilities[order])


@dataclass(frozen=True, eq=False)
class Scatter:
    """The sum of some pictures' outer products: all of the training that labels do not change."""

    total: Scores

    @classmethod
    def of(cls, rows: Embeddings) -> "Scatter":
        return cls(np.zeros((rows.shape[1],) * 2)).changed(rows, rows[:0])

    def changed(self, added: Embeddings, removed: Embeddings) -> "Scatter":
        total = self.total.copy()
        for change, rows in ((np.add, added), (np.subtract, removed)):
            for at in range(0, len(rows), AT_ONCE):
                some = rows[at : at + AT_ONCE].astype(np.float32)
                change(total, some.T @ some, out=total)
        return Scatter(total)


class Classes:
    """Label `i` says that `rows[owners[i]]` is of class `labels[i]`; classes count from 0.

    Copies of one picture share a row, and so are left out together.
    """

    def __init__(
        self,
        rows: Embeddings,
        labels: Numbers,
        owners: Numbers | None = None,
        scatter: Scatter | None = None,
        weights: Weights = FITTED,
    ) -> None:
        owners = np.arange(len(rows)) if owners is None else owners
        self._rows, self.labels, self.owners = rows, labels, owners
        shares = (1 / np.bincount(owners)[owners]).astype(np.float32)
        self._targets = csr_array((shares, (owners, labels)), (len(rows), labels.max() + 1))
        self._sizes = self._targets.sum(axis=0)
        self._sums = np.zeros((len(self._sizes), rows.shape[1]), np.float32)
        for at in range(0, len(rows), 8 * AT_ONCE):
            some = slice(at, at + 8 * AT_ONCE)
            self._sums += self._targets[some].T @ as_directions(rows[some])

        # With one picture a class nothing is known of how a class varies, and cosine does best.
        count, width = self._sizes.sum(), rows.shape[1]
        penalty = 0.15 + 4 * min(len(self._sizes) / count, 1) ** 4 + 0.2 * count / width
        scatter = scatter or Scatter.of(rows[np.unique(owners)])
        total = scatter.total / length(rows) ** 2 + penalty * np.eye(width)
        self._inverse = cho_solve(cho_factor(total), np.eye(width)).astype(np.float32)
        self._normals = self._sums @ self._inverse
        self._squares = np.vecdot(self._normals, self._sums)
        self._cohesion, self._between = _mean_cosines(self._sums, self._sizes)
        self._softmax, self._known = np.array(weights.softmax, np.float32), np.array(weights.known)
        self._calibrate()

    def best(self, rows: Embeddings, count: int) -> tuple[Numbers, Scores]:
        """Each picture's likeliest classes, and their probabilities. Both are `[rows, count]`."""
        found = []
        for some in self._batches(np.arange(len(rows))):
            shares, evidence = self.evidence(rows[some])
            first = _highest(shares, count)
            is_known = expit(evidence @ self._known)[:, None]
            found.append((first, is_known * np.take_along_axis(shares, first, 1)))
        classes, probabilities = map(np.concatenate, zip(*found, strict=True))
        return classes, probabilities

    def evidence(self, rows: Embeddings) -> tuple[Vectors, Scores]:
        """Each class's share of a picture; and what tells whether it is of the first at all."""
        scores = self.scores(rows)
        shares = softmax(scores @ self._softmax, axis=1)
        first = shares.argmax(axis=1)
        return shares, self._evidence(scores[np.arange(len(rows)), first], first)

    def scores(self, rows: Embeddings, own: Vectors | None = None) -> Vectors:
        """`[rows, classes, 3]`. Training rows are left out, given their `own` targets."""
        x = as_directions(rows)
        sums = x @ self._normals.T, x @ self._sums.T, self._squares, self._sizes
        return _scores(x, np.vecdot(x @ self._inverse, x)[:, None], *sums, own)

    def held_out_logits(self, places: Numbers) -> Vectors:
        """`[places, classes]`: for each of these labels' pictures, had it not been trained on."""
        return np.concatenate([self._held_out(s) @ self._softmax for s in self._batches(places)])

    def mistakes(self, among: Numbers) -> Mistakes:
        """Of the labels at these places, those to which the other pictures prefer another class."""
        if len(among) > _SUSPECTS:
            # Scoring every class for every label would grow with the square.
            among = among[np.argsort(self._own_fits(among), stable=True)[:_SUSPECTS]]
        suggested, doubts = np.zeros_like(among), np.zeros(len(among))
        for some in self._batches(np.arange(len(among))):
            logits = self.held_out_logits(among[some])
            rows, given = np.arange(len(some)), self.labels[among[some]]
            suggested[some] = logits.argmax(axis=1)
            own = logits[rows, given]
            # A label that no other picture has cannot be judged.
            doubts[some] = np.where(own > _ABSENT / 2, logits.max(axis=1) - own, 0)
        return Mistakes.of(among, suggested, doubts)

    def _own_fits(self, places: Numbers) -> Scores:
        """The held-out logit of each label."""
        labels, fits = self.labels[places], np.empty(len(places))
        for at in range(0, len(places), AT_ONCE):
            given, owners = labels[at : at + AT_ONCE], self.owners[places[at : at + AT_ONCE]]
            x = as_directions(self._rows[owners])
            dots = (np.vecdot(x, each[given]) for each in (self._normals, self._sums))
            sums = *dots, self._squares[given], self._sizes[given], self._targets[owners, given]
            scores = _scores(x, np.vecdot(x @ self._inverse, x), *sums)
            fits[at : at + AT_ONCE] = scores @ self._softmax
        return np.where(fits > _ABSENT / 2, fits, np.inf)

    def _held_out(self, places: Numbers) -> Vectors:
        owners = self.owners[places]
        return self.scores(self._rows[owners], self._targets[owners].toarray())

    def _evidence(self, scores: Vectors, classes: Numbers) -> Scores:
        fitted, whitened, likeness = scores.T
        cohesion, between = self._cohesion[classes], self._between
        columns = [
            np.ones(len(classes)),
            fitted.clip(0, 1),
            whitened,
            likeness,
            (likeness + 0.1) / (cohesion + 0.1),
            ((likeness - between) / (np.maximum(cohesion - between, 0) + 0.1)).clip(-1, 1.5),
            cohesion,
            np.full(len(classes), between),
            1 / np.maximum(self._sizes[classes], 1),
        ]
        return np.column_stack(columns)

    def _calibrate(self) -> None:
        """Moves both sets of weights to suit the held-out scores of some training pictures."""
        places = np.flatnonzero(self._sizes[self.labels] > 1.5)
        most = np.clip(_SCORES_AT_ONCE // len(self._sizes), _LEAST_CALIBRATED, _MOST_CALIBRATED)
        if not len(places := np.random.default_rng(0).permutation(places)[:most]):
            return
        batches = self._batches(places)
        found = (rivalry(self._held_out(s), self.labels[s], self._softmax) for s in batches)
        classes, contests = map(np.concatenate, zip(*found, strict=True))
        self._softmax = fit_softmax(contests, self._softmax)
        if len(self._sizes) > 1:
            # To its nearest rival, each picture is a stranger.
            own, rival = (
                self._evidence(contests[:, n], classes[:, n]) @ self._known for n in (0, 1)
            )
            self._known[0] += _offset(own, rival)

    def _batches(self, rows: Numbers) -> list[Numbers]:
        step = min(max(_SCORES_AT_ONCE // len(self._sizes), 16), AT_ONCE)
        return np.split(rows, range(step, len(rows), step))


def _scores(
    x: Vectors,
    leverage: Vectors,
    fitted: Vectors,
    dots: Vectors,
    squares: Vectors,
    sizes: Vectors,
    own: Vectors | None,
) -> Vectors:
    """The regression's output; the cosine to the class's sum once whitened; and the mean cosine.

    The first alone would favour large classes.
    """
    if own is not None:
        # Sherman and Morrison's formula takes the row out of the inverse.
        left, rest = np.float32(1) - leverage, fitted - own * leverage
        squares = np.asarray(squares - own * (fitted + rest) + rest**2 / left, np.float32)
        fitted, leverage = rest / left, leverage / left
        dots, sizes = dots - own * np.vecdot(x, x).reshape(leverage.shape), sizes - own
    whitened = fitted / np.sqrt(np.maximum(squares * leverage, 1e-12))
    scores = np.stack([fitted, whitened, dots / np.maximum(sizes, 1e-3)], axis=-1)
    return np.where(sizes[..., None] > 1e-3, scores, _ABSENT)


def _mean_cosines(sums: Vectors, sizes: Vectors) -> tuple[Scores, float]:
    """Between the pictures of each class, drawn towards that of all; and between classes."""
    means, others = sums / np.maximum(sizes, 1e-3)[:, None], np.maximum(sizes - 1, 0)
    squares = np.vecdot(means, means)
    within = np.where(others > 0, sizes * squares - 1, 0)
    usual = (within.sum() + _USUAL_COHESION) / (others.sum() + 1)
    between = (np.square(means.sum(axis=0)).sum() - squares.sum()) / len(sizes)
    return ((within + usual) / (others + 1)).clip(0, 1), float(between / max(len(sizes) - 1, 1))


def _highest(values: Vectors, count: int) -> Numbers:
    count = min(count, values.shape[1])
    first = np.sort(np.argpartition(-values, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(values, first, 1), axis=1, stable=True)
    return np.take_along_axis(first, order, 1)


def rivalry(scores: Vectors, labels: Numbers, weights: Vectors) -> tuple[Numbers, Vectors]:
    """Each picture's own class and then those that rival it; and its scores for them."""
    logits = scores @ weights
    logits[np.arange(len(labels)), labels] = np.inf
    classes = _highest(logits, RIVALS)
    return classes, np.take_along_axis(scores, classes[..., None], 1)


def fit_softmax(contests: Vectors, prior: Vectors) -> Vectors:
    """The weights under which the first of each row wins, near the `prior`."""
    floor = np.log(_WRONG_LABELS / contests.shape[1])

    def loss(weights: Scores) -> tuple[float, Scores]:
        logs, moved = log_softmax(contests @ weights, axis=1), weights - prior
        slopes = contests[:, 0] - np.einsum("ij,ijk->ik", np.exp(logs), contests)
        value = moved @ moved / (2 * _PRIOR_VARIANCE) - np.logaddexp(logs[:, 0], floor).sum()
        return value, moved / _PRIOR_VARIANCE - expit(logs[:, 0] - floor) @ slopes

    # One stays positive, so that an absent class always loses.
    bounds = [(0, None), (1, None), (0, None)]
    return np.asarray(minimize(loss, prior, jac=True, bounds=bounds).x, np.float32)


def _offset(members: Scores, strangers: Scores) -> float:
    """What to add to their logits. Real strangers differ from these, so it counts only a few."""
    offsets, count = np.linspace(-4, 4, 161)[:, None], min(len(members), _MOST_FOR_OFFSET)
    losses = 2 * np.logaddexp(0, -members - offsets) + np.logaddexp(0, strangers + offsets)
    return float(offsets[np.argmin(count * losses.mean(axis=1) + offsets[:, 0] ** 2 / 2), 0])
