import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from core.descriptors.descriptor import Descriptor, default_descriptor
from core.descriptors.encoder import Encoder
from core.descriptors.layout import Layout
from core.descriptors.proposals import propose
from core.errors import InputError
from core.features.catalog import load_extractor
from tests.core.shapes import CLASSES, shape

IDENTITY = Descriptor("made-up", "1", "test", np.eye(3, 2), labels=("cat", "dog"))


def rewritten(data, header=None, **arrays):
    with np.load(io.BytesIO(data)) as archive:
        contents = dict(archive)
    fields = json.loads(contents["header"].tobytes()) | (header or {})
    contents["header"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, **contents | arrays)
    return buffer.getvalue()


def test_a_version_1_file_opens_and_gives_its_codes():
    descriptor = Descriptor.load(Path(__file__).with_name("version-1.descriptor"))
    assert (descriptor.method, descriptor.layout.kind, descriptor.bits) == ("mc-lsh", "objpool", 4)
    # Its first bit is sigmoid(2x - 1) > 0.5, and its second sigmoid(y) < 0.5.
    assert descriptor.binary(np.array([[0.6, 1, 0.4, -1]])).tolist() == [[1, 0, 0, 1]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a descriptor",
        lambda data: data[: len(data) // 2],
        lambda data: data[:80] + bytes(20) + data[100:],
        lambda data: rewritten(data, {"format": "other"}),
        lambda data: rewritten(data, {"labels": ["one too few"]}),
        lambda data: rewritten(data, {"features": 7}),
        lambda data: rewritten(data, matrix=np.full((3, 2), np.nan)),
        lambda data: rewritten(data, matrix=np.array([[{}]])),
        lambda data: rewritten(data, hashing=np.ones((9, 2))),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, damage):
    (tmp_path / "bad").write_bytes(damage(IDENTITY.to_bytes()))
    with pytest.raises(InputError, match="bad is damaged"):
        Descriptor.load(tmp_path / "bad")


def test_a_file_from_the_future_says_to_upgrade():
    with pytest.raises(InputError, match="upgrade"):
        Descriptor.from_bytes(rewritten(IDENTITY.to_bytes(), {"version": 2}))


@pytest.mark.parametrize(
    ("layout", "bits", "values"),
    [
        (Layout(), [1, 0], [1, -1]),
        (Layout.of("spcat"), [1, 0, 0, 1, 0, 1, 1, 1, 0, 0], [1, -1, -1, 1, -1, 1, 5, 1, -1, -9]),
        (Layout.of("splpool"), [1, 0, 1, 1], [1, -1, 0.5, -1.5]),
        (Layout.of("objpool", windows=4), [1, 0, 0, 1], [1, -1, 0.5, -1.5]),
    ],
)
def test_pieces_are_combined(layout, bits, values):
    pieces = np.array([[1, -1, -1, 1, -1, 1, 5, 1, -1, -9]], np.float32)
    descriptor = replace(IDENTITY, layout=layout)
    assert descriptor.binary(pieces).tolist() == [bits]
    assert descriptor.real(pieces).tolist() == [values]
    assert descriptor.bits == len(descriptor.names) == len(descriptor.direction(np.ones(2)))


def test_a_named_bit_says_where_it_looks():
    layout = Layout.of("spcat")
    assert replace(IDENTITY, layout=layout).names[5] == "dog (row 1, column 2 of 2 x 2)"
    assert layout.boxes(Image.new("RGB", (9, 9)))[2] == (0.5, 0, 1, 0.5)


def test_proposals_find_an_object_in_a_corner():
    image = Image.new("RGB", (400, 300), "skyblue")
    ImageDraw.Draw(image).ellipse((240, 30, 360, 150), "brown")
    boxes = propose(image, 5)
    assert len(boxes) == 5
    np.testing.assert_allclose(boxes[0], (0.6, 0.1, 0.9, 0.5), atol=0.05)


def test_an_encoder_reuses_stored_pieces_that_start_with_its_own():
    whole = default_descriptor(load_extractor("hog"), None, bits=77)
    layouts = [
        Layout(),
        Layout.of("spcat"),
        Layout.of("splpool", 3),
        Layout.of("objpool", windows=3),
    ]
    encoders = [Encoder(replace(whole, layout=layout)) for layout in layouts]
    image = shape("cross", 0)
    reused = set()
    for new, encoder in enumerate(encoders):
        fresh = encoder.codes(encoder.extract([encoder.prepare(image)]))
        assert fresh.shape == (1, -(-encoder.descriptor.bits // 8))
        for old, other in enumerate(encoders):
            if new != old and encoder.reuses(other.descriptor):
                assert np.array_equal(encoder.codes(other.extract([other.prepare(image)])), fresh)
                reused.add((new, old))
    assert reused == {(0, 1), (0, 2), (0, 3), (1, 2)}
    assert not Encoder.default("pixels").reuses(whole)


def test_codes_are_little_endian_signs_whatever_the_batch():
    encoder = Encoder.default("hog")
    stored = encoder.extract([encoder.prepare(shape(name, 0)) for name in CLASSES])
    codes = encoder.codes(stored)
    signs = np.c_[stored, np.ones(len(stored))] @ encoder.descriptor.matrix > 0
    assert np.array_equal(np.unpackbits(codes, axis=1, bitorder="little"), signs)
    assert np.array_equal(np.vstack([encoder.codes(row[None]) for row in stored]), codes)


def test_a_descriptor_for_another_model_is_refused():
    with pytest.raises(InputError, match="hog-0"):
        Encoder(replace(Encoder.default("hog").descriptor, fingerprint="hog-0"))


def test_the_digest_follows_the_content_and_not_the_file_or_the_models_place():
    # Collections store it, so it must never change.
    assert IDENTITY.digest[:16] == "168c7459ccd2a060"
    assert Descriptor.from_bytes(rewritten(IDENTITY.to_bytes())).digest == IDENTITY.digest
    assert replace(IDENTITY, features="/elsewhere").digest == IDENTITY.digest
    changes = [
        {},
        {"fingerprint": "2"},
        {"method": "other"},
        {"labels": None},
        {"labels": ("dog", "cat")},
        {"layout": Layout.of("spcat")},
        {"layout": Layout.of("spcat", 3)},
        {"matrix": -IDENTITY.matrix},
        {"matrix": IDENTITY.matrix.reshape(2, 3), "labels": None},
        {"platt": np.ones((2, 2))},
        {"hashing": np.ones((3, 2))},
    ]
    assert len({replace(IDENTITY, **change).digest for change in changes}) == len(changes)
