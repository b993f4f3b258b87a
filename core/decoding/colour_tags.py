"""Pictures whose colour is described by numbers, where others have an ICC profile."""

import io
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ImageFile

from core.decoding import heif, png
from core.decoding.boxes import chunks_in
from core.decoding.colour_spaces import ColourSpace, to_srgb_matrix
from core.decoding.jxl import JxlImageFile

_PNG_BIT_DEPTH = 24  # Where it lies in the file.
_GAMMAS = (0.1, 10)  # Any outside these is a mistake.
_ICC_TAGS = 128


def colour_space(image: ImageFile.ImageFile, data: bytes) -> ColourSpace | None:
    """None where the picture is sRGB or its ICC profile decides. A broken description is none."""
    with suppress(struct.error, KeyError, IndexError, ValueError):
        space = _stated(image, data)
        if space is not None:
            to_srgb_matrix(space.primaries)
            # Rare, but a PNG's cICP may say sRGB over a profile that says otherwise.
            return None if space.is_srgb and not image.info.get("icc_profile") else space
    return None


def read_samples(image: ImageFile.ImageFile, data: bytes) -> NDArray[Any]:
    """The current frame, in 16 bits where they are to be had: HDR and linear light need them."""
    if isinstance(image, JxlImageFile):
        return image.samples()
    if image.format == "HEIF":
        return np.asarray(pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False))
    if image.format == "PNG" and data[_PNG_BIT_DEPTH] == 16 and image.tell() == 0:
        return png.all_bits(image, data)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _stated(image: ImageFile.ImageFile, data: bytes) -> ColourSpace | None:
    if image.format not in ("PNG", "AVIF", "HEIF", "JXL"):
        return None
    if image.format == "PNG" and (space := _cicp(data)):
        return space
    profile = image.info.get("icc_profile")
    space = _nclx(data) if image.format in ("AVIF", "HEIF") else None
    # Beside a profile it is there for its matrix, unless it is HDR, which no profile can be.
    if space and (space.is_hdr or not profile):
        return space
    if profile:
        return _hdr_of_profile(profile)
    if isinstance(image, JxlImageFile):
        return image.space
    if image.format != "PNG" or "srgb" in image.info:
        return None
    gamma = image.info.get("gamma", 0)
    space = ColourSpace(gamma=1 / gamma if _GAMMAS[0] <= gamma <= _GAMMAS[1] else None)
    return replace(space, primaries=image.info.get("chromaticity", space.primaries))


def _cicp(data: bytes) -> ColourSpace | None:
    for kind, start, end in chunks_in(io.BytesIO(data)):
        if kind == b"IDAT":
            break
        if kind == b"cICP" and end - start == 4:
            primaries, transfer, _, full_range = data[start:end]
            return replace(ColourSpace.of(primaries, transfer), full_range=bool(full_range))
    return None


def _hdr_of_profile(profile: bytes) -> ColourSpace | None:
    """A profile for HDR names its space in a `cicp` tag; its own curves are a stand-in."""
    (count,) = struct.unpack_from(">I", profile, _ICC_TAGS)
    for name, at, _ in struct.iter_unpack(">4sII", profile[_ICC_TAGS + 4 :][: 12 * count]):
        if name == b"cicp":
            space = ColourSpace.of(profile[at + 8], profile[at + 9])
            return space if space.is_hdr else None
    return None


def _nclx(data: bytes) -> ColourSpace | None:
    for kind, body in heif.properties(data):
        if kind == b"colr" and bytes(body[:4]) == b"nclx":
            return ColourSpace.of(*struct.unpack_from(">HH", body, 4))
    return None
