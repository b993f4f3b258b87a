"""Distinct pictures that a coarse look takes for one another."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def _words(random, count):
    letters = list("etaoinshrdlucmfwyp")
    return " ".join("".join(random.choice(letters, random.integers(2, 9))) for _ in range(count))


def screenshot(seed, *, size=(1280, 800), changed=None, points=18):
    """A window full of text. With `changed`, all its lines but that one are those of seed 0."""
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(points)
    draw.rectangle((0, 0, size[0], 60), "#2b579a")
    draw.rectangle((0, 60, size[0] // 5, size[1]), "#dddddd")
    for line, y in enumerate(range(90, size[1] - 30, 2 * points)):
        random = np.random.default_rng([seed if changed in (None, line) else 0, line])
        draw.text((size[0] // 4, y), _words(random, 40)[: size[0] // points], "black", font)
    return image


def notice(seed):
    """A few words on a white page."""
    image = Image.new("RGB", (800, 600), "white")
    text = f"Invoice number {1000 + 37 * seed}"
    ImageDraw.Draw(image).text((200, 270), text, "black", ImageFont.load_default(32))
    return image


def product(seed):
    """One bottle on a white ground, in six colours, with many labels."""
    colours = ["#b02020", "#2040b0", "#208030", "#d0b020", "#303030", "#b05820"]
    image = Image.new("RGB", (600, 600), "white")
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((210, 180, 390, 540), 30, colours[seed % 6])
    draw.rectangle((270, 70, 330, 190), colours[seed % 6])
    draw.rectangle((225, 300, 375, 420), "#eeeeee")
    label = _words(np.random.default_rng(seed // 6), 3)[:9]
    draw.text((235, 345), label, "black", ImageFont.load_default(26))
    return image


def plain(seed):
    """One colour, a slope of it, or a wall with grain."""
    random = np.random.default_rng(seed)
    pixels = np.full((300, 400, 3), 90.0 + 4 * (seed // 3))
    if seed % 3:
        pixels += np.linspace(0, 80, 400)[:, None]
    if seed % 3 == 2:
        pixels += random.normal(0, 4, (300, 400, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
