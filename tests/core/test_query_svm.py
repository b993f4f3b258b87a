import numpy as np
import pytest
from sklearn.svm import SVC

from core.query.svm import balanced_costs, svm_coefficients
from core.query.vectors import unit


@pytest.mark.parametrize("positives", [1, 5, 200])
@pytest.mark.parametrize("negatives", [0, 3, 200])
@pytest.mark.parametrize("cost", [2.5, 1000])
def test_it_finds_the_normal_that_libsvm_does(positives, negatives, cost):
    random = np.random.default_rng(positives + negatives)
    rows = random.normal(size=(positives + 100 + negatives, 64)).astype(np.float32)
    rows[:positives] += 0.5
    rows[-1] = rows[0]  # The same picture on both sides.
    rows = unit(rows)
    costs = cost * balanced_costs(np.ones(positives), 100, negatives, 0.5)
    coefficients = svm_coefficients(rows @ rows.T, positives, costs)

    labels = np.arange(len(rows)) < positives
    expected = SVC(kernel="linear", tol=1e-6).fit(rows, labels, costs).coef_[0]
    assert np.linalg.norm(coefficients @ rows - expected) < 0.02 * np.linalg.norm(expected) + 1e-3
    assert abs(coefficients.sum()) < 1e-5 * abs(coefficients).sum()
    assert (np.where(labels, coefficients, -coefficients) >= 0).all()
    assert (abs(coefficients) <= costs * (1 + 1e-6)).all()
