"""Drawn pictures in classes that any features can tell apart."""

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("cross", "disc", "rows", "square", "stripes", "wedge")


def shape(name, seed, size=(64, 64)):
    random = np.random.default_rng([CLASSES.index(name), seed])
    image = Image.fromarray(random.integers(20, 50, (64, 64, 3), dtype=np.uint8))
    draw, ink = ImageDraw.Draw(image), tuple(random.integers(190, 256, 3).tolist())
    left, top, right, bottom = (np.array([12, 12, 52, 52]) + random.integers(-3, 4, 4)).tolist()
    if name == "cross":
        draw.line((left, top, right, bottom), ink, 6)
        draw.line((left, bottom, right, top), ink, 6)
    elif name == "disc":
        draw.ellipse((left, top, right, bottom), ink)
    elif name == "square":
        draw.rectangle((left, top, right, bottom), ink)
    elif name == "wedge":
        draw.polygon((left, bottom, 32, top, right, bottom), ink)
    else:
        for at in range(left - 8, 64, 10):
            draw.line((0, at, 64, at) if name == "rows" else (at, 0, at, 64), ink, 4)
    return image.resize(size)


def class_folders(root, names=CLASSES, seeds=range(8)):
    for name in names:
        (root / name).mkdir(parents=True)
        for seed in seeds:
            shape(name, seed).save(root / name / f"{seed}.png")
    return root
