"""Photos in which round cut-outs of a cat and a cup lie at known places on a plain ground."""

import io

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

SIZE = (512, 384)
_THINGS = {"cat": ("chelsea", (100, 10, 380, 290)), "cup": ("coffee", (80, 10, 480, 390))}


def _places(seed):
    """Left, top, right and bottom in pixels, of a thing in each half."""
    random = np.random.default_rng(seed)
    for half in (0, 1):
        side = int(random.integers(150, 200))
        left, top = 256 * half + int(random.integers(15, 40)), int(random.integers(20, 160))
        yield left, top, left + side, top + side


def _disc(size, place):
    mask = Image.new("1", size)
    ImageDraw.Draw(mask).ellipse(place, 1)
    return mask


def _of(seed, things, wanted):
    return [at for at, thing in zip(_places(seed), things, strict=False) if thing == wanted]


def photo(seed, things):
    grey = Image.fromarray(getattr(data, ("grass", "gravel")[seed % 2])()).resize(SIZE)
    tint = np.random.default_rng(seed).uniform(0.5, 0.9, 3) * (0.5, 1, 0.8)
    ground = Image.fromarray(((np.asarray(grey)[..., None] / 2 + 90) * tint).astype(np.uint8))
    for (left, top, right, _), thing in zip(_places(seed), things, strict=False):
        (name, part), side = _THINGS[thing], right - left
        cut = Image.fromarray(getattr(data, name)()).resize((side, side), box=part)
        ground.paste(cut, (left, top), _disc(cut.size, (0, 0, side, side)))
    encoded = io.BytesIO()
    ground.save(encoded, "JPEG", quality=92)
    return encoded.getvalue()


def boxes_of(seed, things, wanted):
    return [np.divide(place, SIZE * 2).round(4).tolist() for place in _of(seed, things, wanted)]


def mask_of(seed, things, wanted):
    return np.any([np.asarray(_disc(SIZE, place)) for place in _of(seed, things, wanted)], axis=0)
