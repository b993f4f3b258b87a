"""likethese eval fit"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli import training_options
from lab.commands.eval.options import encode_dataset, encode_folder, encode_objects, tune_option

if TYPE_CHECKING:
    from core.datasets import Dataset
    from lab.evaluation.situations import Source

_FIT_ON = slice(0, None, 2)


@click.command("fit")
@click.argument("data", type=training_options.FOLDER)
@click.option("--out", type=training_options.NEW_FILE, required=True, help="The file to write.")
@click.option("--sessions", type=click.IntRange(40), default=12_000, show_default=True)
@tune_option
@training_options.seed_option
def command(data: Path, out: Path, sessions: int, tune: Sequence[str], seed: int) -> None:
    """Fit the reranker's weights and the probabilities, as in core/query/fitted.npz.

    DATA holds voc-a, coco with coco-boxes.csv, caltech, tiny-imagenet, scenes, grocery and
    real-codes.npz. Of all but voc-a, only the even half of the classes is sought.
    """
    from core.query.tuning import parse_tuning
    from lab.evaluation.fitting import fitted_to

    training_options.require_parent(out)
    tuning = parse_tuning(tune)
    fitted_to([*_photos(data), *_codes(data, seed)], sessions, seed, tuning).save(out)


def _photos(data: Path) -> "Iterator[Source]":
    from dataclasses import replace
    from functools import cache

    import numpy as np

    from lab.evaluation.situations import Source
    from lab.evaluation.sources import absent_things, reworded, shortened, unions

    voc, things = encode_objects(data / "voc-a/images", data / "voc-a/boxes.csv")
    absent = voc.with_words(absent_things()[_FIT_ON])
    yield Source("voc", 27, voc.pictures, things, cache(voc.cropped))
    yield Source("voc, other words", 7, voc.pictures, voc.with_words(reworded(things)))
    yield Source("voc, absent words", 6, voc.pictures, absent)
    yield Source("voc, no regions", 4, replace(voc.pictures, regions=None), things + absent[::4])
    for share, model in ((8, {}), (1.5, {"features": "dinov2", "regions": 24})):
        coco, things = encode_objects(data / "coco", data / "coco-boxes.csv", **model)
        yield Source("coco", share, coco.pictures, things[_FIT_ON], cache(coco.cropped))

    random = np.random.default_rng(0)
    for name, classes in (("caltech", None), ("tiny-imagenet", 50)):
        for share, features in ((6, "siglip2"), (3, "dinov2"), (1, "hog")):
            folder = encode_folder(5, data / name, classes, None, features=features)
            things, wholes = folder.things()[_FIT_ON], replace(folder.pictures, regions=None)
            yield Source(f"{name}, {features}", share, folder.pictures, things)
            if features != "hog":
                broad = unions(wholes, things, random)
                yield Source(f"{name}, broad", 0.7, folder.pictures, broad)
                for bits in (64, 256, 1024):
                    yield Source(f"{name}, {bits} bits", 0.4, shortened(wholes, bits), things)
    scenes = encode_folder(5, data / "scenes", None, 30)
    yield Source("scenes", 3, scenes.pictures, scenes.things()[_FIT_ON])
    yield Source("scenes, absent words", 0.7, scenes.pictures, absent)

    grocery = encode_dataset(catalogue_and_photos(data / "grocery", voc.dataset.paths[:200]))
    products, ids = grocery.things()[:-1][_FIT_ON], np.arange(1, len(grocery.pictures.labels) + 1)
    products = [replace(thing, words=None) for thing in products]
    catalogue = ids[: len(grocery.dataset.classes) - 1]
    strangers = [replace(products[0], ids=ids[[each]]) for each in range(-200, 0)]
    yield Source("catalogue", 3.5, grocery.pictures, products, stored=catalogue)
    yield Source("catalogue, strangers", 1, grocery.pictures, strangers, stored=catalogue)
    yield Source("grocery", 2, grocery.pictures.part(ids[:-200]), products)
    yield Source("grocery, absent words", 0.7, grocery.pictures.part(ids[:-200]), absent)


def catalogue_and_photos(folder: Path, strangers: Sequence[Path]) -> "Dataset":
    """The catalogue's pictures, then the photos, then pictures of no product."""
    import numpy as np

    from core.datasets import Dataset, load_dataset

    photos = load_dataset(folder / "photos")
    count = len(photos.classes)
    catalogue = [folder / "catalogue" / f"{name}.jpg" for name in photos.classes]
    labels = np.r_[np.arange(count), photos.labels, np.full(len(strangers), count)]
    paths = *catalogue, *photos.paths, *strangers
    return Dataset(folder, (*photos.classes, "none"), paths, labels)


def _codes(data: Path, seed: int) -> "Iterator[Source]":
    import numpy as np

    from index.local import LocalIndex
    from lab.bench.codes import RealCodes, RealisticCodes
    from lab.evaluation.labelled import Labelled
    from lab.evaluation.situations import Source
    from lab.evaluation.sources import classes_of, clusters, cluttered, unions, with_made_up_words

    real, random = RealCodes(data / "real-codes.npz"), np.random.default_rng(seed)
    pictures = Labelled(real.labels, real.codes, real.bits, LocalIndex)
    things = classes_of(pictures)[_FIT_ON]
    yield Source("codes", 12, pictures, things)
    yield Source("codes, broad", 3, pictures, unions(pictures, things, random))

    # Synthetic, with twelve classes from 40% of a million down to 50 pictures.
    made, sizes = RealisticCodes(real), np.geomspace(400_000, 50, 12).astype(np.int64)
    for _ in range(4):
        sought = random.choice(np.arange(len(real.classes))[_FIT_ON], len(sizes), replace=False)
        counts = np.full(len(real.classes), (10**6 - sizes.sum()) // len(real.classes))
        counts[sought] = sizes
        order = random.permutation(counts.sum())
        labels = np.arange(len(counts)).repeat(counts)[order]
        million = Labelled(labels, made.of_classes(counts, random)[order], real.bits, LocalIndex)
        every = classes_of(million)
        yield Source("a million", 0.7, million, [every[label] for label in sought])
    for largest in (100, 600, 600, 20_000) * 9:
        vectors = clusters(largest, LocalIndex, random)
        yield Source("clusters", 0.33, vectors, with_made_up_words(vectors, random))
    for _ in range(8):
        yield Source("cluttered", 0.3, *cluttered(LocalIndex, random))
