"""Further sources for `eval fit`, made from labelled ones or from nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from core.descriptors.descriptor import Descriptor, random_hyperplanes, through
from core.evaluation.labelled import FillableIndex, Labelled
from core.evaluation.things import Thing
from core.query.vectors import directions, unit

ABSENT = (
    *("walrus", "a volcano erupting", "giraffe", "astronaut", "sushi", "harp", "jellyfish"),
    *("microscope", "totem pole", "kangaroo", "origami", "a red fire hydrant", "hot air balloon"),
    *("octopus", "cannon", "wheelbarrow", "tornado", "flamingo", "spreadsheet", "panda", "sundial"),
    *("a man riding a camel", "typewriter", "scorpion", "pagoda", "x-ray", "polar bear", "tuba"),
    *("waffle", "dinosaur", "satellite dish on the moon", "chess", "hedgehog", "gondola lift"),
    *("anvil", "lobster", "snowman", "rhinoceros", "barcode", "sphinx"),
)
"""Words for things that everyday photos hardly ever show. The fit takes every other one."""

_ANIMALS = "bird cat cow dog horse sheep"
# Words, and the classes of PASCAL VOC that they are taken to mean.
_REWORDED = (
    *((words, "person") for words in ("people", "a person", "someone", "humans", "a man or woman")),
    *(("animals", _ANIMALS), ("an animal", _ANIMALS), ("pets", "cat dog")),
    *(("farm animals", "cow horse sheep"), ("furniture", "chair diningtable sofa")),
    *(("vehicles", "aeroplane bicycle boat bus car motorbike train"), ("cars", "car")),
    *(("a photo of a dog", "dog"), ("a plane", "aeroplane"), ("bikes", "bicycle motorbike")),
    # Marks must also be able to narrow or widen what the words say.
    *(("animal", "cat"), ("vehicle", "bus"), ("chair", "chair sofa"), ("bike", "bicycle")),
)


def reworded(voc: Sequence[Thing]) -> list[Thing]:
    things = []
    for words, classes in _REWORDED:
        meant = [thing for thing in voc if thing.name in classes.split()]
        ids = np.unique(np.concatenate([thing.ids for thing in meant]))
        unclear = np.setdiff1d(np.concatenate([thing.unclear for thing in meant]), ids)
        things.append(Thing(words, ids, unclear=unclear))
    return things


def with_made_up_words(pictures: Labelled, random: np.random.Generator) -> list[Thing]:
    """Each class, and for some a vector that lies as loosely along it as words do."""
    assert pictures.features is not None
    things = []
    for thing in classes_of(pictures):
        centre = unit(pictures.features[thing.ids - 1].mean(0) - pictures.features.mean(0))
        aside = unit(random.standard_normal(len(centre), np.float32)) * float(
            random.uniform(0, 1.5)
        )
        things.append(replace(thing, words=centre + aside if random.random() < 0.4 else None))
    return things


def absent_things() -> list[Thing]:
    return [Thing(name, np.empty(0, np.int64)) for name in ABSENT]


def classes_of(pictures: Labelled) -> list[Thing]:
    return [Thing(str(n), pictures.members(n)) for n in range(pictures.labels.max() + 1)]


def unions(pictures: Labelled, things: Sequence[Thing], random: np.random.Generator) -> list[Thing]:
    """Broad things such as "animals": a class with those that are more or less near it."""
    centres = [directions(pictures.codes[t.ids[:100] - 1], pictures.bits).sum(0) for t in things]
    alike = unit(np.array(centres)) @ unit(np.array(centres)).T
    broad = []
    for row in alike:
        count = int(np.exp(random.uniform(np.log(2), np.log(0.85 * len(things) + 2))))
        near = np.argsort(-row - random.exponential(0.06) * random.normal(size=len(row)))[:count]
        broad.append(Thing("several", np.sort(np.concatenate([things[n].ids for n in near]))))
    return broad


def shortened(pictures: Labelled, bits: int) -> Labelled:
    assert pictures.descriptor and not pictures.regions
    descriptor = pictures.descriptor.select(np.arange(bits))
    return replace(pictures, codes=pictures.codes[:, : bits // 8], bits=bits, descriptor=descriptor)


def clusters(new_index: Callable[[int], FillableIndex], random: np.random.Generator) -> Labelled:
    """Vectors such as users import: clusters from tight to loose, some of them related."""
    width, count = int(random.choice([32, 128, 512])), int(random.integers(6, 40))
    sizes = np.exp(random.uniform(np.log(15), np.log(600), count)).astype(np.int64)
    centres = unit(random.standard_normal((count, width), np.float32))
    related = random.uniform(0, 1.5, (count, 1)) * (random.random((count, 1)) < 0.4)
    centres = unit((centres + related * centres[random.permutation(count)]).astype(np.float32))
    labels = np.repeat(np.arange(count), sizes)
    scatter = unit(random.standard_normal((len(labels), width), np.float32))
    vectors = unit(centres[labels] + float(random.uniform(0.2, 1.8)) * scatter)
    planes = through(vectors.mean(0) * random.integers(2), random_hyperplanes(width, 1024, random))
    return Labelled.of(labels, vectors, Descriptor("made", "made", "lsh", planes), new_index)
