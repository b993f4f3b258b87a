import numpy as np
import pytest
from PIL import ImageOps
from sklearn import kernel_ridge, metrics, model_selection

from core.errors import InputError
from core.features.augmentation import augment, parse_kinds
from lab.evaluation.kernel_ridge import (
    KERNELS,
    PENALTIES,
    WIDTHS,
    KernelRidge,
    grid_search,
    one_against_all,
)
from tests.core.shapes import shape


@pytest.mark.parametrize("kernel", KERNELS)
def test_predictions_agree_with_scikit_learn(kernel):
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(60, 8)) / 3, random.normal(size=(20, 8)) / 3
    targets, weights = random.normal(size=(60, 3)), random.uniform(0.5, 2, 60)
    ours = KernelRidge(kernel, width=0.7, penalty=0.3).fit(rows, targets, weights)
    metric = "cityblock" if kernel == "laplacian" else "sqeuclidean"
    gamma = 1 / (0.7 * metrics.pairwise_distances(rows, metric=metric).mean())
    theirs = kernel_ridge.KernelRidge(
        alpha=0.3,
        gamma=gamma,
        kernel={
            "gaussian": "rbf",
            "exponential": lambda x, y: np.exp(2 * gamma * (x @ y - 1)),
        }.get(kernel, kernel),
    )
    expected = theirs.fit(rows, targets, weights).predict(new)
    np.testing.assert_allclose(ours.predict(new), expected, atol=1e-3)


def test_the_grid_search_finds_what_scikit_learns_does():
    rows = np.random.default_rng(0).normal(size=(150, 2)).astype(np.float32)
    labels, folds = (rows[:, 0] * rows[:, 1] > 0).astype(int), np.arange(150) % 5
    distance = metrics.pairwise_distances(rows, metric="sqeuclidean").mean()
    theirs = model_selection.GridSearchCV(
        kernel_ridge.KernelRidge(kernel="rbf"),
        {"alpha": PENALTIES, "gamma": [1 / (width * distance) for width in WIDTHS]},
        scoring=lambda model, x, y: (model.predict(x).argmax(1) == y.argmax(1)).mean(),
        cv=model_selection.PredefinedSplit(folds),
    ).fit(rows, one_against_all(labels))
    assert grid_search("gaussian", rows, labels, folds)[1] == pytest.approx(theirs.best_score_)
    assert theirs.best_score_ > 0.9 > 0.7 > grid_search("linear", rows, labels, folds)[1]


@pytest.mark.parametrize("kernel", KERNELS)
def test_identical_rows_get_their_mean(kernel):
    rows = np.full((4, 4), 0.5)
    model = KernelRidge(kernel, penalty=1).fit(rows, np.array([1, 1, 1, 0]))
    np.testing.assert_allclose(model.predict(rows), 3 / 5, atol=1e-4)


def test_copies_differ_from_the_picture_but_not_between_runs():
    image = shape("wedge", 0, (80, 50))
    flipped, turned, shifted = augment(image)
    assert flipped == ImageOps.mirror(image)
    assert [turned] == augment(image.copy(), ["rotate"])
    for copy in (turned, shifted):
        assert copy.size == image.size
        assert copy not in (image, flipped)
        # Beside a bright edge, cubic interpolation can undershoot to black in a pixel or two.
        assert (np.asarray(copy).max(2) == 0).sum() <= 2, "black corners"


def test_kinds_are_read_as_people_type_them():
    assert parse_kinds(" Rotate, flip,") == ("flip", "rotate")
    with pytest.raises(InputError, match="'zoom'"):
        parse_kinds("flip,zoom")
