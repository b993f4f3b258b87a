"""Writes core/features/means.npz: each published model's mean over assorted pictures and texts.

    python -m tests.reference.record_means COCO SCENES CIFAR10

The pictures are about 256 from each folder: COCO 2017, Scene-15 and CIFAR-10, none of which
is used to evaluate search. A new mean changes the codes of new collections only.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from core.features.cache import cached_features
from core.features.catalog import MEANS, load_extractor, load_text_encoder
from core.features.weights import PUBLISHED
from core.folders import walk

PER_FOLDER = 256
FORMS = ["{}", "a photo of {}"]
SUBJECTS = """
    a person, children playing, a crowd, a smiling face, a wedding, a birthday party, a concert,
    a football match, someone running, a doctor, a horse, a small bird, a cat on a sofa, cattle,
    an insect, a shark, a puppy, a giraffe, sheep in a field, a parrot, flowers, a tall tree,
    autumn leaves, moss, a mountain, the sea, a river, snow, clouds, a sunset, the night sky, rain,
    a city street, an old house, a skyscraper, a kitchen, a bedroom, an office, a market, a factory,
    a railway station, a harbour, a farm, a garden, a red car, a bicycle, a truck, a tram,
    a tractor,
    a rocket, bread, a salad, soup, a cake, cheese, fruit, a glass of wine, breakfast, a hammer,
    a book, a clock, a toy, shoes, a hat, a dress, jewellery, a violin, a key, a bag, a mirror,
    a screenshot, a receipt, a map, a chart, handwriting, a road sign, a logo, a painting,
    a cartoon,
    a statue, an x-ray, cells under a microscope, a satellite view, a circuit board, rust, wood,
    fabric, a blurry picture, black and white, something blue, a pattern, fire, smoke, a shadow,
    an empty room, a holiday, work, happiness, winter, a machine
"""


def pictures(folder):
    paths = [entry.path for entry in walk(folder) if not entry.skipped and not entry.error]
    return paths[:: max(1, round(len(paths) / PER_FOLDER))]


def main(folders):
    paths = [path for folder in folders for path in pictures(Path(folder))]
    texts = [form.format(each.strip()) for form, each in product(FORMS, SUBJECTS.split(","))]
    means = {}
    for name, weights in PUBLISHED.items():
        means[f"{weights.sha256}-image"] = cached_features(load_extractor(name), paths).mean(axis=0)
        if encoder := load_text_encoder(name):
            means[f"{weights.sha256}-text"] = encoder.encode(texts).mean(axis=0)
    np.savez(MEANS, **means)


if __name__ == "__main__":
    main(sys.argv[1:])
