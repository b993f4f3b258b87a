"""Cluttered pictures in which a small thing lies at a known place."""

import io

import numpy as np
from PIL import Image
from skimage import data

SIDE = 448
_THINGS = {"cat": ("chelsea", (100, 20, 380, 290)), "cup": ("coffee", (150, 10, 430, 290))}
_GROUNDS = ("rocket", "brick", "grass", "gravel")


def _photo(name):
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def cluttered(seed, thing=None):
    """JPEG bytes, and the box of the thing: a fifth of the picture's width."""
    random = np.random.default_rng(seed)
    ground, other = (_photo(_GROUNDS[(seed + step) % 4]).resize((SIDE, SIDE)) for step in (0, 1))
    ground.paste(other.crop((0, 0, SIDE, random.integers(100, 300))))
    left, top = random.uniform(0.05, 0.75, 2).round(2).tolist()
    if thing:
        name, part = _THINGS[thing]
        small = _photo(name).resize((SIDE // 5, SIDE // 5), box=part)
        ground.paste(small, (round(left * SIDE), round(top * SIDE)))
    encoded = io.BytesIO()
    ground.save(encoded, "JPEG", quality=90)
    return encoded.getvalue(), [left, top, left + 0.2, top + 0.2]


# Every ground holds a cat once, a cup once and nothing once, so that only the thing tells.
THINGS = ["cat"] * 4 + ["cup"] * 4 + [None] * 4
CATS, CUPS = [1, 2, 3, 4], [5, 6, 7, 8]


def files():
    return {f"{n:02}.jpg": cluttered(n, thing)[0] for n, thing in enumerate(THINGS, 1)}


def box_of(image_id):
    return cluttered(image_id)[1]


def lies_on(box, target):
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return target[0] <= x <= target[2] and target[1] <= y <= target[3]
