"""What Pillow leaves out when it loads a PNG."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.decoding.formats import open_image

# Pillow keeps the top byte of 16-bit colour. Told that the order is the other, it keeps the low.
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}


def all_bits(image: Image.Image, data: bytes) -> NDArray[np.uint16]:
    """`[height, width, bands]` of a 16-bit file. A transparent colour becomes a band of alpha."""
    samples = np.atleast_3d(np.asarray(image, np.uint16))
    if image.mode != "I;16":
        again = open_image(data)
        layout = str(again.tile[0].args)
        again.tile = [tile._replace(args=_LOW_BYTES[layout]) for tile in again.tile]
        samples = samples * np.uint16(256)
        samples |= np.asarray(again)[..., [1, 1, 1, 3] if layout == "LA;16B" else slice(None)]
    if "transparency" not in image.info:
        return samples
    is_opaque = (samples != image.info["transparency"]).any(2)
    return np.dstack([samples, is_opaque * np.uint16(2**16 - 1)])


def damage(data: bytes) -> str | None:
    """Loading checks no checksum of the pixel data, and stops after the first frame."""
    try:
        open_image(data).verify()
    except (OSError, SyntaxError):
        return "the file is cut short or damaged, so the picture may be wrong"
    return None
