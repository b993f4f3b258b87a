"""Real photos that come with scikit-image and scikit-learn, and texts to go with them."""

from importlib.util import find_spec
from pathlib import Path

from PIL import Image

VECTORS = Path(__file__).with_name("vectors.npz")
PHOTOS = {
    "an astronaut": "skimage/data/astronaut.png",
    "a man with a camera on a tripod": "skimage/data/camera.png",
    "a cat": "skimage/data/chelsea.png",
    "a cup of coffee": "skimage/data/coffee.png",
    "old coins": "skimage/data/coins.png",
    "galaxies": "skimage/data/hubble_deep_field.jpg",
    "a motorcycle": "skimage/data/motorcycle_left.png",
    "a page of a book": "skimage/data/page.png",
    "a rocket on its launch pad": "skimage/data/rocket.jpg",
    "a brick wall": "skimage/data/brick.png",
    "a Chinese temple": "sklearn/datasets/images/china.jpg",
    "an orange flower": "sklearn/datasets/images/flower.jpg",
}
TEXTS = [*PHOTOS, "ein Hund im Schnee", "赤い車", "very " * 63]


def photo_paths():
    def locate(package, name):
        return Path(find_spec(package).origin).parent / name

    return [locate(*name.split("/", 1)) for name in PHOTOS.values()]


def open_photos(paths):
    return [Image.open(path).convert("RGB") for path in paths]
