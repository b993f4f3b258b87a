"""Arrays in, a classifier out: a linear SVM with its cut-off, and a model to reorder the best."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from core.descriptors.descriptor import Descriptor
from core.query.bags import Bags
from core.query.classifier import Classifier
from core.query.cutoff import Evidence, estimate_cutoff
from core.query.rescoring import Model, Rescorer, Space, exchange
from core.query.svm import balanced_costs, svm_coefficients
from core.query.training_set import TrainingSet
from core.query.tuning import Tuning
from core.query.vectors import Codes, Examples, Scores, Vectors, scan_scores, signs, unit

# These methods' values before the sign are centred and of one scale: a finer form of the code.
_ROTATIONS = ("lsh", "itq")
_NO_NORMAL = 1e-5  # What rounding leaves of nothing.

_Number = TypeVar("_Number", np.float32, np.float64)


def train(
    examples: TrainingSet,
    background: Codes,
    sample: Bags,
    descriptor: Descriptor | None,
    tuning: Tuning,
) -> tuple[Classifier, Evidence]:
    """The weights to scan with, the lowest that the cut-off can be, and the evidence for that.

    `background` stands in for negatives, and `sample` shows how the collection's scores are spread.
    """
    bits = examples.words.shape[1]
    size = bits**-0.5
    rotated = descriptor and descriptor.method in _ROTATIONS and descriptor.layout.pieces == 1

    def finest(side: Examples) -> Vectors:
        if descriptor and rotated and side.features is not None and len(side):
            return unit(descriptor.project(side.features))
        return signs(side.codes, bits, size)

    unjudged = _made_up(signs(background, bits, size), tuning)
    # The negatives come last, so that the SVM without them has a corner of the same products.
    wanted = [examples.words, finest(examples.positives)]
    rows = np.vstack([*wanted, unjudged, finest(examples.negatives)])
    gram = rows @ rows.T
    weights, evidence = _train_svm(examples, rows, gram, sample, tuning)
    without_negatives = evidence
    if examples.negatives:
        rest = slice(-len(examples.negatives))
        others = replace(examples, negatives=examples.negatives.take(slice(0)))
        _, without_negatives = _train_svm(others, rows[rest], gram[rest, rest], sample, tuning)
    return Classifier(weights, estimate_cutoff(evidence, without_negatives, tuning)), evidence


def _train_svm(
    examples: TrainingSet, rows: Vectors, gram: Vectors, sample: Bags, tuning: Tuning
) -> tuple[Vectors, Evidence]:
    """Weights under which a code scores its cosine to the SVM's normal, and what they score."""
    words, bits = examples.words, examples.words.shape[1]
    size = bits**-0.5
    wanted, judged_from = len(words) + len(examples.positives), len(rows) - len(examples.negatives)
    positives, negatives = rows[len(words) : wanted], rows[judged_from:]
    costs = tuning.cost * balanced_costs(
        np.ones(wanted),
        judged_from - wanted,
        len(negatives),
        tuning.negative_weight * examples.trust_in_negatives(tuning),
    )
    coefficients = svm_coefficients(gram, wanted, costs)
    coefficients[: len(words)] += tuning.words_weight * examples.trust_in_words(tuning)
    normal = coefficients @ rows
    if np.linalg.norm(normal) < _NO_NORMAL:  # Nothing tells the sides apart: go by likeness.
        coefficients = (np.arange(len(rows)) < wanted).astype(np.float32)
        normal = coefficients @ rows
    length = np.float32(max(float(np.linalg.norm(normal)), 1e-6))
    coefficients, normal = coefficients / length, normal / length
    weights = normal * np.float32(size)

    def held_out(judged: Examples, side: Vectors, first_row: int) -> Scores:
        """What one side's examples would score if each one's coefficient went to the others."""
        codes = signs(judged.codes, bits, size)
        own = np.einsum("ij,ij->i", codes, side)
        others = (codes @ side.sum(axis=0) - own) / max(len(side) - 1, 1)
        moved = coefficients[first_row : first_row + len(side)] * (own - others)
        return np.asarray(codes @ normal - moved, np.float64)

    return weights, Evidence(
        held_out(examples.positives, positives, len(words)) if len(positives) > 1 else np.empty(0),
        held_out(examples.negatives, negatives, judged_from),
        _made_up(sample.scores(weights), tuning),
        float(np.median(scan_scores(examples.positives.codes, weights))) if len(positives) else 1,
        examples.trust_in_negatives(tuning),
    )


def train_rescorer(
    examples: TrainingSet,
    classifier: Classifier,
    candidates: Examples,
    scores: Scores,
    gate: float,
    background: Examples,
    tuning: Tuning,
) -> tuple[Rescorer, Scores]:
    """The second model, and its scores for the candidates: all whose scan `scores` pass `gate`."""
    matching = int((scores > classifier.cutoff).sum())
    rest = background.take(scan_scores(background.codes, classifier.weights) <= classifier.cutoff)
    pictures = candidates.joined(rest)
    on_features = pictures.features is not None
    bits = len(classifier.weights)
    raw = signs(pictures.codes, bits) if pictures.features is None else pictures.features
    space = Space(on_features, _made_up(raw[len(candidates) :], tuning).mean(axis=0))
    best, unjudged = np.split(unit(raw - space.centre), [len(candidates)])
    near_misses = best[max(matching, tuning.near_misses_from) :]
    unjudged = _made_up(np.vstack([unjudged, near_misses]), tuning)
    likely = np.linspace(tuning.likely_weight, 0, tuning.likely_positives, endpoint=False)
    likely = likely[:matching]

    judged = space.place(examples.positives)
    positives = np.vstack([judged, best[: len(likely)]])
    shares = np.concatenate([np.ones(len(judged)), likely])
    prior = np.zeros_like(space.centre)
    if examples.text is not None:
        meaning = unit(examples.text if on_features else examples.words[0])
        positives, shares = np.vstack([positives, meaning]), np.append(shares, 1)
        prior = tuning.rescoring_words_weight * examples.trust_in_words(tuning) * meaning
    rows = np.vstack([positives, unjudged, space.place(examples.negatives)])
    costs = tuning.cost * balanced_costs(
        shares,
        len(unjudged),
        len(examples.negatives),
        tuning.rescoring_negative_weight * examples.trust_in_negatives(tuning),
    )
    model = Model.fit(rows, len(positives), costs, prior, tuning).favouring(judged, tuning)
    outputs = model.predict(best)
    rescorer = Rescorer(gate, space, model, *exchange(outputs, scores))
    return rescorer, np.interp(outputs, rescorer.outputs, rescorer.scores)


def _made_up(background: NDArray[_Number], tuning: Tuning) -> NDArray[_Number]:
    shape = (max(0, tuning.least_background - len(background)), *background.shape[1:])
    return np.concatenate([background, np.zeros(shape, background.dtype)])
