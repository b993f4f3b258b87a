"""From any mode, profile and transparency to plain sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFilter

_GROUNDS = (255, 0, 128)
_VISIBLE_CONTRAST = 48
_TOLERATED_LOST_OUTLINE = 0.2
_STRIP_PIXELS = 2**22
_PROFILE_SPACES = {"L": b"GRAY", "RGB": b"RGB ", "CMYK": b"CMYK"}


def shrink(image: Image.Image, region: tuple[int, int, int, int], factor: int) -> Image.Image:
    """A region at 1/factor of its size, as L, LA, RGB, RGBA or CMYK.

    Strip by strip, because converting or premultiplying a huge picture would copy it whole.
    """
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if mode != "CMYK" and image.has_transparency_data:
        mode += "A"
    left, top, right, bottom = region
    small = Image.new(mode, (-((left - right) // factor), -((top - bottom) // factor)))
    rows = max(1, _STRIP_PIXELS // ((right - left) * factor)) * factor
    for start in range(top, bottom, rows):
        strip = image.crop((left, start, right, min(start + rows, bottom)))
        small.paste(strip.convert(mode).reduce(factor), (0, (start - top) // factor))
    return small


def to_srgb(image: Image.Image, profile: object) -> tuple[Image.Image, str | None]:
    """What `shrink` gave as opaque sRGB, and a warning if its colour profile was unusable."""
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    if alpha is not None:
        image = image.convert(image.mode[:-1])
    transform = warning = None
    if profile and isinstance(profile, bytes):
        try:
            transform = _transform(profile, image.mode)
        except (OSError, ImageCms.PyCMSError):
            warning = "its colour profile is damaged and was ignored"
    if transform is not None:
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is not None:
        image = _flatten(image, alpha)
    image.info = {}
    return image, warning


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile changes nothing."""
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    # Editors leave the old profile behind when they turn a picture grey.
    if profile[16:20] != _PROFILE_SPACES[mode]:
        return None
    transform = ImageCms.ImageCmsTransform(
        source,
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")),
        mode,
        "RGB",
        ImageCms.Intent.RELATIVE_COLORIMETRIC,
        flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
    )
    if mode == "RGB":
        cube = (np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)
        moved = np.asarray(transform.apply(Image.fromarray(cube)), np.int16) - cube
        if np.abs(moved).max() <= 1:
            return None
    return transform


def _flatten(image: Image.Image, alpha: Image.Image) -> Image.Image:
    least, most = alpha.getextrema()
    # Some programs write an alpha channel of zeros to mean that there is none.
    if least == 255 or most == 0:
        return image
    flat = Image.new("RGB", image.size, (_ground(image, alpha),) * 3)
    flat.paste(image, mask=alpha)
    return flat


def _ground(image: Image.Image, alpha: Image.Image) -> int:
    """White, unless the drawing's outline would vanish on it; then black; then grey."""
    drawing = image.copy()
    drawing.putalpha(alpha)
    drawing.thumbnail((128, 128), Image.Resampling.BOX)
    pixels = np.asarray(drawing, np.int16)
    touches_ground = np.asarray(drawing.getchannel("A").filter(ImageFilter.MinFilter(3))) < 128
    outline = pixels[..., 3] * touches_ground
    lost = [
        outline[np.abs(pixels[..., :3] - ground).max(axis=2) < _VISIBLE_CONTRAST].sum()
        for ground in _GROUNDS
    ]
    tolerated = max(_TOLERATED_LOST_OUTLINE * outline.sum(), min(lost))
    return next(ground for ground, loss in zip(_GROUNDS, lost, strict=True) if loss <= tolerated)
