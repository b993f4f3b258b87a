"""What Pillow leaves out when it loads a PNG."""

import numpy as np
from PIL import Image

from core.decoding.formats import open_image
from core.decoding.samples import from_samples

# Pillow keeps the top byte of 16-bit colour. Told that the order is the other, it keeps the low.
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}


def with_all_bits(loaded: Image.Image, data: bytes) -> Image.Image:
    """16-bit colour, or grey with alpha, scaled from the whole of each sample."""
    again = open_image(data)
    layout = str(again.tile[0].args)
    again.tile = [tile._replace(args=_LOW_BYTES[layout]) for tile in again.tile]
    samples = np.asarray(loaded, np.uint16) << 8
    samples |= np.asarray(again)[..., [1, 1, 1, 3] if layout == "LA;16B" else slice(None)]
    image = from_samples(samples, 3)
    if "transparency" in loaded.info:
        image.putalpha(Image.fromarray((samples != loaded.info["transparency"]).any(2)))
    return image


def damage(data: bytes) -> str | None:
    """Loading checks no checksum of the pixel data, and stops after the first frame."""
    try:
        open_image(data).verify()
    except (OSError, SyntaxError):
        return "the file is cut short or damaged, so the picture may be wrong"
    return None
