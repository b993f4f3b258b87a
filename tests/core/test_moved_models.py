"""A model is known by its fingerprint, wherever it lies."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from core.descriptors.encoder import Encoder
from core.errors import InputError
from core.features.weights import TENSORS
from tests.core.test_models import checkpoint, save_model


def code(encoder):
    return encoder.codes(encoder.extract([encoder.prepare(Image.new("RGB", (9, 9), "teal"))]))


@pytest.fixture
def made(tmp_path):
    """A descriptor and its code, from a machine on which the model is `old.onnx`."""
    save_model(tmp_path / "old.onnx")
    encoder = Encoder.default(str(tmp_path / "old.onnx"), tmp_path / "old models")
    return encoder.descriptor, code(encoder)


@pytest.mark.parametrize("place", ["any.onnx", "folder/any.onnx"])
def test_a_model_is_looked_for_under_the_models_folder(tmp_path, made, place):
    descriptor, expected = made
    models = tmp_path / "models"
    (models / "folder").mkdir(parents=True)
    (tmp_path / "old.onnx").rename(models / place)
    (models / "a broken one.onnx").write_text("not a model")
    save_model(tmp_path / "old.onnx", gains=(3, 2, 1))
    assert np.array_equal(code(Encoder(descriptor, models)), expected)


def test_a_new_place_is_named_once_and_then_remembered(tmp_path, made):
    descriptor, expected = made
    models, new = tmp_path / "models", (tmp_path / "old.onnx").rename(tmp_path / "new.onnx")
    with pytest.raises(InputError, match=r"was at .*old\.onnx .* --features PATH, or put it in"):
        Encoder(descriptor, models)
    with pytest.raises(InputError, match=r"is for .*old\.onnx features, not hog"):
        Encoder(descriptor, models, "hog")
    assert np.array_equal(code(Encoder(descriptor, models, str(new))), expected)
    assert np.array_equal(code(Encoder(descriptor, models)), expected)
    save_model(new, gains=(3, 2, 1))
    with pytest.raises(InputError, match="cannot find the model"):
        Encoder(descriptor, models)


def test_published_weights_that_were_in_a_folder_are_the_published_model(tmp_path):
    for name in ("dinov2", "siglip2"):
        descriptor = replace(Encoder.default(name, tmp_path).descriptor, features="/gone/weights")
        encoder = Encoder(descriptor, tmp_path)
        assert encoder.extractor.name == name
        assert (encoder.text_encoder is not None) == (name == "siglip2")


def test_a_folder_that_was_named_saves_the_download_of_a_published_model(tmp_path):
    config = {"model_type": "dinov2", "hidden_size": 384, "num_attention_heads": 6}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / TENSORS).symlink_to(checkpoint("dinov2"))
    models = tmp_path / "models"
    descriptor = Encoder.default("dinov2", models).descriptor
    Encoder(descriptor, models, str(tmp_path))
    assert Encoder(descriptor, models).extractor.name == str(tmp_path)
    (tmp_path / TENSORS).unlink()
    assert Encoder(descriptor, models).extractor.name == "dinov2"
