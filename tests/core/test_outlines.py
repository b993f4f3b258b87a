import io
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw

from core.features import progress, towers
from core.features.catalog import load_extractor
from core.features.runtime import LoadedGraph
from core.features.sam import Sam
from core.features.weights import SAM, TENSORS, models_folder
from core.outlines.extent import Regions, extents
from core.outlines.fitted import Fitted, shipped
from core.outlines.geometry import bounds, coverage, overlaps
from core.outlines.objects import Segmenter
from core.outlines.patches import Patches
from core.outlines.polygons import Outline, area, joined
from core.outlines.target import Lesson, Target
from tests.core import objects
from tests.reference.record_masks import BOXES, MASKS, POINTS, photo


@pytest.fixture(scope="module")
def sam():
    return Sam(models_folder(None))


def agreement(sam, embedding, least_quality=0):
    """With transformers: the worst overlap of a mask, and the worst error in a mask's quality."""
    found = sam.at_points(embedding, POINTS), sam.in_boxes(embedding, BOXES)
    logits, quality = (np.concatenate(each)[:, 1:] for each in zip(*found, strict=True))
    theirs = np.load(MASKS)
    both, either = (
        (op(logits > 0, theirs["masks"])).sum((2, 3)) for op in (np.minimum, np.maximum)
    )
    counted = theirs["quality"] > least_quality
    return (both / either)[counted].min(), abs(quality - theirs["quality"])[counted].max()


def test_sam_agrees_with_transformers(sam):
    # The masks that SAM itself doubts have no clear edge, so 8-bit rounding moves them.
    overlap, error = agreement(sam, sam.embed(photo()), least_quality=0.5)
    assert overlap > 0.88 and error < 0.1


def test_the_accelerators_sam_agrees_all_but_exactly(sam, tmp_path):
    graph = towers.build("sam", SAM.file(TENSORS, models_folder(None)), "float32")
    onnx.save(graph, tmp_path / "sam.onnx")
    maps = LoadedGraph(tmp_path / "sam.onnx").run_all(np.asarray(photo())[None])
    overlap, error = agreement(sam, [each.astype(np.float16) for each in maps])
    assert overlap > 0.99 and error < 0.002


def test_boxes_teach_which_thing_is_meant(sam):
    model = load_extractor("dinov2")

    def seen(seed):
        image = Image.open(io.BytesIO(objects.photo(seed, ["cat", "cup"])))
        return Patches.of(model, image), image

    def boxes(seed, thing):
        return np.array(objects.boxes_of(seed, ["cat", "cup"], thing), np.float32)

    patches, image = seen(4)
    segmenter, taught = Segmenter(sam, sam.embed(image), shipped()), [seen(1)[0], seen(2)[0]]
    for thing in ("cat", "cup"):
        lesson = Lesson.of([(each, boxes(seed, thing)) for seed, each in enumerate(taught, 1)])
        # The examples, which hold both things, cannot tell.
        target = Target(patches.vectors.mean(axis=0, dtype=np.float32), None, lesson)
        best = segmenter.objects(patches, target)[0]
        assert overlaps(np.array([best.box]), boxes(4, thing)).item() > 0.6


def filled(polygon, side):
    mask = Image.new("1", (8 * side, 8 * side))
    ImageDraw.Draw(mask).polygon((np.array(polygon) * 8 * side).ravel().tolist(), 1)
    return np.asarray(mask)[4::8, 4::8]


@pytest.mark.parametrize("seed", range(5))
def test_polygons_enclose_their_mask_and_reach_the_pictures_edge(seed):
    from scipy import ndimage

    levels = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(56, 56)), 4) * 40
    mask = ndimage.binary_fill_holes(levels > 0.5)
    outline = Outline.of(levels - 0.5, mask, 1)
    assert (np.any([filled(each, 56) for each in outline.polygons], axis=0) != mask).mean() < 0.02
    assert np.allclose(outline.box, bounds(mask[None])[0], atol=0.01)
    whole = sum(area(np.array(each)) for each in outline.polygons)
    assert whole == pytest.approx(mask.mean(), abs=0.01)
    assert area(np.array(joined(outline.polygons))) == pytest.approx(whole)


@pytest.mark.parametrize("cell", [(0, 0), (3, 4), (7, 7)])
def test_one_cell_has_an_outline_with_an_area(cell):
    levels = np.full((8, 8), -9.0)
    levels[cell] = 0.001
    outline = Outline.of(levels, levels > 0, 1)
    assert len(outline.polygons[0]) >= 3
    assert outline.box[0] < outline.box[2] and outline.box[1] < outline.box[3]


@pytest.mark.parametrize("count", [1, 2, 64])
def test_any_number_of_regions_gives_a_box_even_if_all_score_alike(count):
    corners = np.random.default_rng(count).integers(0, 13, (3, count, 2))
    boxes = np.concatenate([corners, corners + 1], axis=2) / 14
    codes = np.zeros((3, count + 1, 128), np.uint8)
    found = extents(Regions.of(codes, boxes, np.full(1024, 1 / 1024, np.float32)), shipped())
    assert (found[:, :2] < found[:, 2:]).all() and (found >= 0).all() and (found <= 1).all()


def test_coverage_sums_to_a_boxs_area():
    assert coverage(np.array([[0.1, 0.2, 0.6, 0.9]]), 14).mean() == pytest.approx(0.35)


def test_the_fit_is_saved_whole(tmp_path):
    shipped().save(tmp_path / "fitted.npz")
    np.testing.assert_equal(tuple(Fitted.load(tmp_path / "fitted.npz")), tuple(shipped()))


def test_a_download_says_how_far_it_is(tmp_path):
    Path(part := tmp_path / "part").write_bytes(b"1234")
    with progress.downloading(part, 16):
        assert progress.downloaded_share() == 0.25
    assert progress.downloaded_share() is None
