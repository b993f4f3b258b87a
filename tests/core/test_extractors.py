"""The contract that every extractor keeps, and what is particular to the hand-made ones."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter

from core.descriptors.encoder import Encoder
from core.descriptors.layout import Layout, LayoutFeatures
from core.features.augmentation import KINDS, AugmentedFeatures, move
from core.features.catalog import load_extractor
from core.features.classic import explicit_map, histograms, local_points
from core.features.classic.gist import gist
from core.features.classic.vocabulary import dead_leaves
from core.features.gradients import cell_histograms, strongest_gradient
from tests.core.shapes import shape

WRAPPED = {
    "pyramid": lambda base: LayoutFeatures(base, Layout.of("spcat")),
    "objects": lambda base: LayoutFeatures(base, Layout.of("objpool", windows=3)),
    "copies": lambda base: AugmentedFeatures(base, KINDS),
}
NAMES = ["classic", "classic-full", "hog", "pixels", "dinov2"]


@pytest.fixture(scope="module", params=[*NAMES, *WRAPPED])
def extractor(request):
    if request.param in WRAPPED:
        return WRAPPED[request.param](load_extractor("hog"))
    return load_extractor(request.param)


def features(extractor, images):
    return extractor.extract([extractor.prepare(image) for image in images])


def test_rows_are_finite_for_any_picture(extractor):
    images = [Image.new("RGB", (1, 1)), Image.new("RGB", (900, 2), "white"), shape("disc", 0)]
    rows = features(extractor, images)
    assert rows.dtype == np.float32
    assert rows.shape == (3, sum(extractor.channels))
    assert np.isfinite(rows).all()
    whole = rows[2, : sum(load_extractor(extractor.name).channels)]
    assert np.linalg.norm(whole) == pytest.approx(1, abs=1e-3)


def test_a_row_depends_on_its_picture_alone(extractor):
    images = [shape("disc", 0), shape("disc", 1), shape("rows", 0)]
    with ThreadPoolExecutor(3) as pool:
        prepared = pickle.loads(pickle.dumps(list(pool.map(extractor.prepare, images))))
    rows = extractor.extract(prepared)
    assert np.array_equal(rows[1], features(extractor, images[1:2])[0])
    assert rows[0] @ rows[1] > rows[0] @ rows[2]


def test_different_features_have_different_fingerprints():
    hog = load_extractor("hog")
    extractors = [*map(load_extractor, NAMES), *(wrap(hog) for wrap in WRAPPED.values())]
    assert len({extractor.fingerprint for extractor in extractors}) == len(extractors)


@pytest.mark.parametrize(
    ("name", "code"),
    [("classic", "72f80faa1616a8952626bac22200657f"), ("hog", "8e19456a8c8db6c816afd0d6d13bdbdc")],
)
def test_stored_codes_keep_their_meaning(name, code):
    """If this fails, collections no longer match new pictures: change the fingerprint."""
    row = features(load_extractor(name), [dead_leaves(100)])[0]
    planes = np.random.RandomState(0).normal(size=(len(row), 128))
    recorded = np.unpackbits(np.frombuffer(bytes.fromhex(code), np.uint8))
    assert ((row @ planes > 0) != recorded).sum() <= 8


def distance_from_opencv(image, degrees, shift):
    matrix = cv2.getRotationMatrix2D((29.5, 11.5), degrees, 1)
    matrix[:, 2] += shift
    options = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}
    expected = cv2.warpAffine(np.asarray(image), matrix, image.size, **options)
    return np.abs(np.asarray(move(image, degrees, shift), int) - expected).max()


@pytest.mark.parametrize(("degrees", "shift"), [(0, (0, 0)), (0, (-7, 4)), (90, (3, 0))])
def test_copies_moved_by_whole_pixels_agree_with_opencv(degrees, shift):
    # Pillow rounds down, so a turn's last digit can cost a level.
    assert distance_from_opencv(dead_leaves(1).resize((60, 24)), degrees, shift) <= bool(degrees)


@pytest.mark.parametrize(("degrees", "shift"), [(27, (0, 0)), (0, (-7.3, 4.6))])
def test_interpolated_copies_agree_with_opencv(degrees, shift):
    # Their cubic kernels differ at sharp edges. A copy that is half a pixel out is 16 levels off.
    smooth = dead_leaves(1).resize((60, 24)).filter(ImageFilter.GaussianBlur(2))
    assert distance_from_opencv(smooth, degrees, shift) <= 2


def test_classic_has_the_papers_channels():
    assert len(histograms.LENGTHS) == 15
    assert sum(histograms.LENGTHS) == 22_860
    assert sum(load_extractor("classic-full").channels) == 68_580


def test_folding_keeps_inner_products():
    images = [dead_leaves(seed) for seed in range(100, 106)]
    folded, full = (features(load_extractor(name), images) for name in NAMES[:2])
    assert np.abs(folded @ folded.T - full @ full.T).max() < 0.05


def test_the_default_classic_descriptor_is_small():
    assert len(Encoder.default("classic").descriptor.to_bytes()) < 3_000_000


def test_the_explicit_map_approximates_the_intersection_kernel():
    rows = np.random.default_rng(0).dirichlet(np.ones(60), 40).astype(np.float32)
    exact = np.minimum(rows[:, None], rows).sum(2)

    def error(period):
        lifted = explicit_map.lift(rows, period)
        return np.abs(lifted @ lifted.T - exact).mean()

    period = explicit_map.best_period(rows)
    assert error(period) < 0.02
    assert error(period) < min(error(period - 0.2), error(period + 0.2))
    assert not explicit_map.lift(np.zeros(5, np.float32), period).any()


@pytest.mark.parametrize(("slope", "signed", "unsigned"), [(1, 2, 4), (-1, 6, 4)])
def test_a_ramp_falls_in_one_orientation_bin(slope, signed, unsigned):
    ramp = slope * np.indices((16, 16), np.float32)[0][..., None]
    magnitude, turns = strongest_gradient(ramp)
    for angles, expected in ((turns, signed), (2 * turns, unsigned)):
        cells = cell_histograms(magnitude, angles, 8, 2)
        np.testing.assert_allclose(cells, np.broadcast_to(64 * np.eye(8)[expected], cells.shape))


def test_gist_finds_a_gratings_scale_and_direction():
    wave = np.broadcast_to(128 + 100 * np.sin(np.arange(32) * 2 * np.pi * 0.3), (32, 32))
    for plane, strongest in ((wave, 0), (wave.T, 4)):
        energy = gist(np.repeat(plane[..., None], 3, 2).astype(np.float32))
        assert energy.sum((0, 2, 3)).argmax() == strongest


def test_self_similarity_agrees_with_comparing_patches_directly():
    grey = np.asarray(dead_leaves(3).convert("L").resize((50, 50)))
    patches = np.lib.stride_tricks.sliding_window_view(grey.astype(float), (5, 5))
    differences = np.square(patches[5:36, 10:42] - patches[20, 25]).sum((2, 3))
    bins = local_points._bin_of_offset()
    least = np.array([differences[bins == slot].min() for slot in range(30)])
    similarity = np.exp(-least / max(differences[bins == 30].max(), 900))
    points = local_points.self_similarity(grey)
    np.testing.assert_allclose(points.places[45], (0.55, 0.45))
    np.testing.assert_allclose(points.vectors[45], 255 * similarity / similarity.max(), atol=0.51)
