"""Writes core/features/means.npz: each published model's mean over assorted pictures and texts.

    python -m tests.reference.record_means COCO SCENES CIFAR10

The pictures are about 256 from each folder: COCO 2017, Scene-15 and CIFAR-10; no labels are used.
Means that are recorded already are kept, since stored regions depend on them.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from core.decoding import decode
from core.descriptors.encoder import DEFAULT_REGIONS
from core.features.cache import cached_features
from core.features.catalog import load_extractor, load_text_encoder
from core.features.means import MEANS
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
    means = dict(np.load(MEANS))
    for name, weights in PUBLISHED.items():
        extractor, encoder = load_extractor(name), load_text_encoder(name)
        if (key := f"{weights.sha256}-image") not in means:
            means[key] = cached_features(extractor, paths).mean(axis=0)
        if (key := f"{weights.sha256}-region") not in means:
            prepared = [extractor.prepare(decode(p, min_side=extractor.side).image) for p in paths]
            found = extractor.regions(prepared, DEFAULT_REGIONS)
            means[key] = np.vstack([each.features for each in found]).mean(axis=0)
        if encoder and (key := f"{weights.sha256}-text") not in means:
            means[key] = encoder.encode(texts).mean(axis=0)
    np.savez(MEANS, **means)


if __name__ == "__main__":
    main(sys.argv[1:])
