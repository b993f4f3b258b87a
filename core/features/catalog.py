"""Finds features: by name (a built-in kind, a folder of weights, an ONNX file) or fingerprint."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from core.durable import made_once
from core.errors import InputError
from core.features.extractor import Extractor, Features
from core.features.means import shipped_mean
from core.features.onnx_file import OnnxFeatures
from core.features.pretrained import PretrainedFeatures
from core.features.text import TextEncoder
from core.features.weights import PUBLISHED, Checkpoint, from_folder, models_folder

HAND_MADE = ("classic", "classic-full", "hog", "pixels")
BUILT_IN = (*PUBLISHED, *HAND_MADE)


def load_extractor(name: str, models: Path | None = None) -> Extractor:
    """Built graphs are kept in `models`: by default $LIKETHESE_MODELS, or the user's cache.

    So is a note of where a model that is named by its path lies, for `locate`.
    """
    extractor = _extractor(name, models)
    if name not in BUILT_IN:
        place = os.fsencode(extractor.name)
        note = _notes(extractor.fingerprint, models) / hashlib.sha256(place).hexdigest()[:16]
        # The model works without the note, as in a models folder that is read-only.
        with suppress(OSError), made_once(note.with_suffix(".path")) as partial:
            if partial is not None:
                partial.write_bytes(place)
    return extractor


def locate(name: str, fingerprint: str, models: Path | None = None) -> str:
    """What the features with this fingerprint, once called `name`, are called on this machine."""
    for candidate in _candidates(name, fingerprint, models):
        with suppress(InputError, OSError):
            if _extractor(candidate, models).fingerprint == fingerprint:
                return candidate
    if name in BUILT_IN:
        raise InputError(
            f"the descriptor was made for {name} features {fingerprint}, "
            f"but the installed ones are {_extractor(name, models).fingerprint}"
        )
    raise InputError(
        f"cannot find the model that was at {name} ({fingerprint}); say where it is now with "
        f"--features PATH, or put it in {models_folder(models)}"
    )


def load_text_encoder(name: str, models: Path | None = None) -> TextEncoder | None:
    """None for features that do not understand words."""
    checkpoint = find_checkpoint(name, models)
    if checkpoint is None or not checkpoint.words:
        return None
    return TextEncoder(checkpoint, models_folder(models), shipped_mean(checkpoint, "text"))


def feature_mean(name: str, models: Path | None = None) -> Features | None:
    """The mean over assorted pictures, for the published weights wherever they are kept."""
    checkpoint = find_checkpoint(name, models)
    return None if checkpoint is None else shipped_mean(checkpoint, "image")


def _extractor(name: str, models: Path | None) -> Extractor:
    if name in ("hog", "pixels"):
        from core.features.hog import HogFeatures, PixelFeatures

        return HogFeatures() if name == "hog" else PixelFeatures()
    if name in HAND_MADE:
        from core.features.classic import ClassicFeatures

        return ClassicFeatures(full=name == "classic-full")
    if checkpoint := find_checkpoint(name, models):
        return PretrainedFeatures(checkpoint, models_folder(models))
    path = Path(name).expanduser()
    if path.suffix.lower() == ".onnx" and path.is_file():
        return OnnxFeatures(path.absolute(), models_folder(models))
    raise InputError(
        f"unknown features {name!r}: give {', '.join(BUILT_IN)}, "
        "or the path of a folder of weights or of an .onnx file"
    )


def _candidates(name: str, fingerprint: str, models: Path | None) -> Iterator[str]:
    """Copies on this machine come before the published models, which may need a download."""
    if name not in PUBLISHED:
        yield name
    for note in sorted(_notes(fingerprint, models).glob("*.path")):
        yield os.fsdecode(note.read_bytes())
    if name not in BUILT_IN:
        folder = models_folder(models)
        yield from (str(config.parent) for config in sorted(folder.glob("*/config.json")))
        files = sorted([*folder.glob("*.onnx"), *folder.glob("*/*.onnx")])
        yield from (str(file) for file in files if file.parent != folder / "graphs")
    yield from PUBLISHED


def _notes(fingerprint: str, models: Path | None) -> Path:
    return models_folder(models) / "places" / hashlib.sha256(fingerprint.encode()).hexdigest()[:16]


def find_checkpoint(name: str, models: Path | None = None) -> Checkpoint | None:
    """None for features other than a published model or a folder of weights."""
    if name in BUILT_IN:
        return PUBLISHED.get(name)
    folder = Path(name).expanduser()
    return (
        from_folder(folder.absolute(), models_folder(models)) if name and folder.is_dir() else None
    )
