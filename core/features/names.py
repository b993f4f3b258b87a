"""Everyday words for naming what pictures show, with their vectors.

The text tower would take a minute over them, so the published model's are recorded.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from core.features.extractor import Features
from core.features.text import TextEncoder

RECORDED = Path(__file__).with_suffix(".npz")


class Names(NamedTuple):
    words: list[str]
    vectors: Features
    """Of unit length, after taking away what they all share."""


def listed_words(heading: str = "") -> list[str]:
    """All, or those under a heading that starts so."""
    sections = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").split("#")
    lines = (
        line
        for each in sections
        if each.startswith(f" {heading}")
        for line in each.splitlines()[1:]
    )
    return [word.strip() for line in lines for word in line.split(",")]


def encode_words(encoder: TextEncoder, words: list[str]) -> Features:
    vectors = encoder.encode([f"a photo of {word}." for word in words])
    return np.asarray(vectors - vectors.mean(axis=0))


@cache
def recorded_names(fingerprint: str) -> Names | None:
    """By the weights' checksum, or a fingerprint of features. None but for the published ones."""
    with np.load(RECORDED) as recorded:
        found = (key for key in recorded if key != "words" and key[:16] in fingerprint)
        return next((_names(recorded[key]) for key in found), None)


@cached(WeakKeyDictionary(), key=lambda encoder: encoder)  # Or it would keep an old model loaded.
def names_for(encoder: TextEncoder) -> Names:
    return recorded_names(encoder.sha256) or _names(encode_words(encoder, listed_words()))


def _names(vectors: Features) -> Names:
    vectors = vectors.astype(np.float32)
    return Names(listed_words(), vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
