"""The ways in which copies of a picture are commonly made."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

Edit = Callable[[Image.Image], Image.Image]


def _saved(edit: Edit, quality: int = 85) -> Edit:
    def edited(image: Image.Image) -> Image.Image:
        file = io.BytesIO()
        edit(image).save(file, "JPEG", quality=quality)
        return Image.open(file).convert("RGB")

    return edited


def _cut(image: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def _lit(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(factor)


EDITS: dict[str, Edit] = {
    "JPEG at quality 60": _saved(lambda image: image, 60),
    "JPEG at quality 25": _saved(lambda image: image, 25),
    "three quarters the size": _saved(lambda image: ImageOps.scale(image, 0.75)),
    "half the size": _saved(lambda image: ImageOps.scale(image, 0.5)),
    "5% cut from each side": _saved(lambda image: _cut(image, 0.05, 0.05, 0.05, 0.05)),
    "12% cut from the left, 4% from the top": _saved(lambda image: _cut(image, 0.12, 0.04, 0, 0)),
    "brightened by 30%": _saved(lambda image: _lit(image, 1.3)),
    "cropped by 3%, brightened": _saved(lambda image: _lit(_cut(image, *[0.03] * 4), 1.1)),
    "mirrored": _saved(ImageOps.mirror),
    "a quarter turn": _saved(lambda image: image.transpose(Image.Transpose.ROTATE_90)),
    "turned by 2 degrees": _saved(lambda image: image.rotate(-2)),
    "turned by 5 degrees, on a larger ground": _saved(
        lambda image: image.rotate(5, Image.Resampling.BICUBIC, expand=True)
    ),
}


def crops(random: np.random.Generator) -> dict[str, Edit]:
    """Those that are too deep to be copies."""

    def anywhere(image: Image.Image, width: float, height: float) -> Image.Image:
        left, top = random.uniform(0, (1 - width, 1 - height))
        return _cut(image, left, top, 1 - width - left, 1 - height - top)

    return {
        "70% of each side, centred": _saved(lambda image: _cut(image, *[0.15] * 4)),
        "70% of each side, anywhere": _saved(lambda image: anywhere(image, 0.7, 0.7)),
        "70% of the area, anywhere": _saved(lambda image: anywhere(image, 0.837, 0.837)),
        "70% to all of each side": _saved(
            lambda image: anywhere(image, *random.uniform(0.7, 1, 2))
        ),
        "70% of each side, mirrored, half the size": _saved(
            lambda image: ImageOps.scale(ImageOps.mirror(anywhere(image, 0.7, 0.7)), 0.5), 60
        ),
    }
