"""Finds features by name: a built-in kind, a folder of weights, or an ONNX file."""

from pathlib import Path

import numpy as np

from core.errors import InputError
from core.features.extractor import Extractor, Features
from core.features.onnx_file import OnnxFeatures
from core.features.pretrained import PretrainedFeatures
from core.features.text import TextEncoder
from core.features.weights import PUBLISHED, Weights, from_folder, models_folder

HAND_MADE = ("classic", "classic-full", "hog", "pixels")
MEANS = Path(__file__).with_name("means.npz")


def load_extractor(name: str, models: Path | None = None) -> Extractor:
    """Built graphs are kept in `models`: by default $LIKETHESE_MODELS, or the user's cache."""
    if name in ("hog", "pixels"):
        from core.features.hog import HogFeatures, PixelFeatures

        return HogFeatures() if name == "hog" else PixelFeatures()
    if name in HAND_MADE:
        from core.features.classic import ClassicFeatures

        return ClassicFeatures(full=name == "classic-full")
    if weights := _weights(name, models):
        return PretrainedFeatures(weights, models_folder(models))
    path = Path(name).expanduser()
    if path.suffix.lower() == ".onnx" and path.is_file():
        return OnnxFeatures(path.absolute(), models_folder(models))
    raise InputError(
        f"unknown features {name!r}: give {', '.join([*PUBLISHED, *HAND_MADE])}, "
        "or the path of a folder of weights or of an .onnx file"
    )


def load_text_encoder(name: str, models: Path | None = None) -> TextEncoder | None:
    """None for features that do not understand words."""
    weights = _weights(name, models)
    if weights is None or not weights.words:
        return None
    return TextEncoder(weights, models_folder(models), _shipped_mean(weights, "text"))


def feature_mean(name: str, models: Path | None = None) -> Features | None:
    """The mean over assorted pictures, for the published weights wherever they are kept."""
    weights = _weights(name, models)
    return None if weights is None else _shipped_mean(weights, "image")


def _weights(name: str, models: Path | None) -> Weights | None:
    if name in PUBLISHED or name in HAND_MADE:
        return PUBLISHED.get(name)
    folder = Path(name).expanduser()
    return (
        from_folder(folder.absolute(), models_folder(models)) if name and folder.is_dir() else None
    )


def _shipped_mean(weights: Weights, tower: str) -> Features | None:
    with np.load(MEANS) as means:
        mean: Features | None = means.get(f"{weights.sha256}-{tower}")
    return mean
