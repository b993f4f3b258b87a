"""The contract that every learner keeps, and each method against something independent."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from core.descriptors.descriptor import Descriptor
from core.descriptors.learners import FEWEST_PICTURES, METHODS, NAMED_METHODS, picodes
from core.descriptors.learners.basis import Basis
from core.descriptors.learners.catalog import Learner
from core.descriptors.learners.hashing import canonical_axes, quantising_rotation
from core.descriptors.learners.lp_beta import fit_lp_beta, mixing_weights
from core.descriptors.learners.metaclasses import label_tree, platt_scaling
from core.descriptors.learners.selection import eliminate
from core.svm import balanced, fit_svm, with_bias


def clusters(classes, each, channels=(24,), seed=0, centres=None):
    """Classes that differ in the first 12 dimensions, far from the origin."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), each)
    rows = 3 + 0.3 * random.normal(size=(len(labels), sum(channels)))
    rows[:, :12] += (random.normal(size=(classes, 12)) if centres is None else centres)[labels]
    extractor = SimpleNamespace(name="made-up", fingerprint="1", channels=channels)
    return Basis(extractor, rows.astype(np.float32), labels, tuple(f"c{k}" for k in range(classes)))


def neighbour_accuracy(codes, labels):
    distances = (codes[:, None] != codes).sum(2) + codes.shape[1] * np.eye(len(codes))
    return (labels[distances.argmin(1)] == labels).mean()


@pytest.mark.parametrize("channels", [(24,), (6, 6, 12)])
@pytest.mark.parametrize("method", METHODS)
def test_every_learner_is_seeded_and_separates_unseen_classes(method, channels):
    basis, unseen = clusters(20, 8, channels), clusters(6, 10, channels, seed=1)
    descriptor = Learner(basis).learn(method, 19)
    assert (descriptor.bits, descriptor.method, descriptor.features) == (19, method, "made-up")
    assert (descriptor.names is not None) == (method in NAMED_METHODS)
    assert Learner(replace(basis)).learn(method, 19).to_bytes() == descriptor.to_bytes()
    codes = descriptor.binary(unseen.features)
    assert np.array_equal(
        Descriptor.from_bytes(descriptor.to_bytes()).binary(unseen.features), codes
    )
    assert neighbour_accuracy(codes, unseen.labels) > 0.8
    assert 0.3 < descriptor.binary(basis.features).mean() < 0.7


def cluttered(classes, each, seed):
    """Classes that differ in 8 dimensions of 120, while 4 others vary most."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), each)
    rows = 3 + np.repeat([0.5, 1.5, 0.7], [8, 4, 108]) * random.normal(size=(len(labels), 120))
    rows[:, :8] += random.normal(size=(classes, 8))[labels]
    extractor = SimpleNamespace(name="made-up", fingerprint="1", channels=(120,))
    return Basis(extractor, rows.astype(np.float32), labels, tuple(f"c{k}" for k in range(classes)))


def test_on_unseen_classes_labels_beat_variance_and_variance_beats_chance():
    # Rounding sends picodes to another optimum on another CPU, so take the mean of some draws.
    draws = [(Learner(cluttered(24, 20, seed)), cluttered(20, 30, seed + 1)) for seed in (5, 7, 9)]
    accuracy = {
        method: np.mean(
            [
                neighbour_accuracy(learner.learn(method, 16).binary(unseen.features), unseen.labels)
                for learner, unseen in draws
            ]
        )
        for method in METHODS
    }
    assert accuracy["lsh"] + 0.05 < accuracy["itq"] < accuracy["mc-lsh"], accuracy
    for method in ("classemes", "metaclass", "cca-itq", "picodes"):
        assert accuracy[method] > accuracy["itq"] + 0.15, accuracy
    assert accuracy["picodes"] > accuracy["mc-lsh"] + 0.1, accuracy


@pytest.mark.parametrize("bits", [1, 100])
@pytest.mark.parametrize("method", METHODS)
def test_every_learner_takes_the_least_data_and_any_length(method, bits):
    basis = clusters(2, FEWEST_PICTURES[method], (12, 12))
    basis.features[:, 12:] = 0  # As when no picture has an interest point.
    descriptor = Learner(basis).learn(method, bits)
    assert descriptor.bits == min(bits, {"classemes": 2, "metaclass": 3}.get(method, bits))
    assert len(np.unique(descriptor.binary(basis.features), axis=0)) > 1


def test_the_svm_agrees_with_liblinear():
    random = np.random.default_rng(0)
    rows = with_bias(random.normal(size=(300, 10)))
    signs = np.sign(rows[:, 0] + rows[:, 1] + random.normal(size=300))
    costs = random.uniform(0.01, 0.2, 300) * (np.arange(300) < 250)
    theirs = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-6, max_iter=10**5)
    expected = theirs.fit(rows[:250], signs[:250], costs[:250]).coef_[0]
    duals = np.zeros(300, np.float32)
    for _ in ("cold", "warm"):
        np.testing.assert_allclose(fit_svm(rows, signs * costs, duals=duals), expected, atol=0.05)


def test_the_linear_program_finds_the_known_mixture():
    # The least margin, min(3b - (1 - b), -b + (1 - b)), peaks at b = 1/3; channel 3 never helps.
    margins = np.array([[3, -1], [-1, 1], [0.2, 0.2]])
    np.testing.assert_allclose(
        mixing_weights(margins, np.ones(2), 0.1), [1 / 3, 2 / 3, 0], atol=1e-6
    )
    # When every example may have slack, the best mean margin wins.
    np.testing.assert_allclose(mixing_weights(margins, np.ones(2), 1), [1, 0, 0], atol=1e-6)


def test_lp_beta_ignores_a_channel_that_can_only_memorise():
    basis = clusters(2, 30, (12, 500))
    signs = np.where(basis.labels, 1, -1).astype(np.int8)
    weights = fit_lp_beta(basis.features, (12, 500), [signs], basis.random())[:, 0]
    assert np.array_equal(np.sign(with_bias(basis.features) @ weights), signs)
    assert np.abs(weights[12:-1]).sum() < 0.01 * np.abs(weights[:12]).sum()


def test_a_classeme_fires_on_the_class_of_its_name():
    basis = clusters(6, 20)
    descriptor = Learner(basis).learn("classemes", threshold="zero")
    assert descriptor.names == basis.classes
    assert (descriptor.binary(basis.features) == basis.members).mean() > 0.97


def test_equation_7_agrees_with_flipping_each_bit():
    random = np.random.default_rng(0)
    codes = random.choice([-1.0, 1.0], (7, 5))
    weights, bias = random.normal(size=(5, 3)), random.normal(size=3)
    costs = random.normal(size=(7, 3))

    def loss(column):
        changed = np.c_[codes[:, :2], column, codes[:, 3:]]
        return (
            np.abs(costs) * np.maximum(0, 1 - np.sign(costs) * (changed @ weights + bias))
        ).sum()

    arguments = (part.astype(np.float32) for part in (codes @ weights + bias, costs, weights[2]))
    gains = picodes.bit_gains(*arguments, codes[:, 2] > 0)
    least = loss(np.sign(gains))
    for column in map(np.array, product([-1, 1], repeat=7)):
        assert loss(column) == pytest.approx(
            least + np.abs(gains)[column * gains < 0].sum(), abs=1e-4
        )


def test_the_alternation_lowers_equation_6():
    basis = clusters(12, 20, (60,))
    rows = with_bias(basis.features - basis.mean) / 4
    start = np.random.default_rng(0).normal(size=(8, 61)).astype(np.float32)

    def energy(planes):
        codes, total = with_bias(np.sign(rows @ planes.T) / np.sqrt(8)), 0
        for signs in np.where(basis.members.T, 1, -1):
            costs = 50 * balanced(signs)
            weights = fit_svm(codes, costs)
            total += weights @ weights / 2 + abs(costs) @ np.maximum(
                0, 1 - signs * (codes @ weights)
            )
        return total

    assert energy(picodes.alternate(rows, basis.members, start, 50, 3)) < 0.8 * energy(start)


def test_of_several_costs_one_is_kept_on_merit_not_by_its_place():
    basis = clusters(16, 20, (60,))
    forwards, backwards, low, high = (
        picodes.picodes(basis, 6, picodes.Tuning(costs)).matrix.tobytes()
        for costs in ((0.01, 20), (20, 0.01), (0.01,), (20,))
    )
    assert low != high
    assert forwards == backwards in (low, high)


def test_the_tree_recovers_planted_clusters():
    planted = np.random.default_rng(0).permutation(8)
    confusion = 50 * np.eye(8) + sum(
        weight * (planted[:, None] // size == planted // size) for size, weight in ((2, 9), (4, 3))
    )
    splits = label_tree(confusion)
    assert len(splits) == 7
    groups = {tuple(sorted(planted[side])) for split in splits for side in split if len(side) > 1}
    assert groups == {(0, 1, 2, 3), (4, 5, 6, 7), (0, 1), (2, 3), (4, 5), (6, 7)}


def test_meta_classes_group_classes_that_are_alike_but_never_confused():
    centres = 2 * np.eye(12)[:6] + 3 * np.eye(12)[[10, 11] * 3]
    basis = clusters(6, 15, centres=centres)
    learner = Learner(basis)
    descriptor = learner.learn("metaclass")
    assert set(descriptor.names[6].split(" rather than ")) == {"c0, c2, c4", "c1, c3, c5"}
    probabilities = descriptor.real(basis.features)
    assert np.array_equal(probabilities[:, :6].argmax(1), basis.labels)
    at_zero = learner.learn("metaclass", threshold="zero").real(basis.features)
    np.testing.assert_allclose(probabilities, at_zero, atol=1e-4)


def test_platt_scaling_agrees_with_logistic_regression():
    random = np.random.default_rng(0)
    scores = random.normal(size=5000)
    positive = random.logistic(size=5000) < 2 * scores - 1
    theirs = LogisticRegression(C=1e9).fit(scores[:, None], positive)
    expected = (theirs.coef_[0, 0], theirs.intercept_[0])
    np.testing.assert_allclose(platt_scaling(scores, positive), expected, atol=0.02)


def test_itq_undoes_the_rotation_of_a_square():
    random = np.random.default_rng(0)
    corners = random.choice([-1.0, 1.0], (200, 2))
    rows = (corners @ [[0.8, 0.6], [-0.6, 0.8]]).astype(np.float32)
    np.testing.assert_allclose(np.abs(rows @ quantising_rotation(rows, 2, random)), 1, atol=0.05)


def test_cca_with_two_classes_is_fishers_direction():
    basis = clusters(2, 2000)
    axis = canonical_axes(basis.features - basis.mean, basis.members)[:, 0]
    fisher = LinearDiscriminantAnalysis().fit(basis.features, basis.labels).coef_[0]
    assert abs(axis @ fisher) / np.linalg.norm(axis) / np.linalg.norm(fisher) > 0.99


def test_elimination_keeps_the_planted_bits():
    labels = np.arange(400) % 8
    codes = np.random.default_rng(0).random((400, 50)) < 0.5
    codes[:, [7, 20, 41]] = labels[:, None] >> np.arange(3) & 1
    assert eliminate(codes, labels[:, None] == np.arange(8), 3).tolist() == [7, 20, 41]
