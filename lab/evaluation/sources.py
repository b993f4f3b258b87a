"""Further sources for `eval fit`, made from labelled ones or from nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from core.descriptors.descriptor import Descriptor, random_hyperplanes, through
from core.descriptors.frames import FrameFeatures
from core.query.vectors import directions, unit
from lab.evaluation.labelled import FillableIndex, Labelled
from lab.evaluation.things import Thing

# Things that everyday photos hardly ever show. The fit takes every other one.
_ABSENT = """
walrus, a volcano erupting, giraffe, astronaut, sushi, harp, jellyfish, microscope,
totem pole, kangaroo, origami, a red fire hydrant, hot air balloon, octopus, cannon,
wheelbarrow, tornado, flamingo, spreadsheet, panda, sundial, a man riding a camel, typewriter,
scorpion, pagoda, x-ray, polar bear, tuba, waffle, dinosaur, a satellite dish on the moon,
chess, hedgehog, ski lift, anvil, lobster, snowman, rhinoceros, barcode, sphinx,
a yellow excavator in a quarry, canoe race, a woman playing the cello, space shuttle,
a phone box in the desert, gorilla, a doctor in surgery, robot, a house on fire,
treasure chest, a child on a trampoline, wizard, knight in armour, dragon, an oil rig,
ballet dancers, a boxing match, iceberg, a parking meter covered in snow, mummy,
a plate of oysters, nuclear reactor, a blue postbox, koala, scuba diver, hieroglyphs, invoice,
roulette table, a street flooded with water, lava lamp, someone ironing, bagpipes,
happiness tax, a bear in a kitchen, solar eclipse, beehive, a green forklift, sumo wrestlers,
qwerty, catapult
"""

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
    return [Thing(name.strip(), np.empty(0, np.int64)) for name in _ABSENT.split(",")]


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


def clusters(
    largest: int, new_index: Callable[[int], FillableIndex], random: np.random.Generator
) -> Labelled:
    """Vectors such as users import: clusters from tight to loose, some of them related."""
    width, count = int(random.choice([32, 128, 512])), int(random.integers(6, 40))
    sizes = np.exp(random.uniform(np.log(15), np.log(largest), count)).astype(np.int64)
    centres = unit(random.standard_normal((count, width), np.float32))
    related = random.uniform(0, 1.5, (count, 1)) * (random.random((count, 1)) < 0.4)
    centres = unit((centres + related * centres[random.permutation(count)]).astype(np.float32))
    labels = np.repeat(np.arange(count), sizes)
    scatter = unit(random.standard_normal((len(labels), width), np.float32))
    vectors = unit(centres[labels] + float(random.uniform(0.2, 2.2)) * scatter)
    planes = through(vectors.mean(0) * random.integers(2), random_hyperplanes(width, 1024, random))
    return Labelled.of(labels, vectors, Descriptor("made", "made", "lsh", planes), new_index)


def cluttered(
    new_index: Callable[[int], FillableIndex], random: np.random.Generator
) -> tuple[Labelled, list[Thing]]:
    """As other models' regions may be: each is one of many subjects, which the whole blurs."""
    size, width, regions = 1200, 128, int(random.choice([8, 16, 24]))
    subjects = unit(random.standard_normal((int(random.integers(60, 400)), width), np.float32))
    shares = random.exponential(size=len(subjects))
    held = random.choice(len(subjects), (size, regions), p=shares / shares.sum())
    noise = unit(random.standard_normal((size, regions, width), np.float32))
    parts = unit(subjects[held] + float(random.uniform(0.4, 1.3)) * noise)
    wholes, boxes = unit(parts.mean(axis=1)), np.zeros((regions, 4))
    planes = through(np.zeros(width), random_hyperplanes(width, 1024, random))
    descriptor = Descriptor("made", "made", "lsh", planes)
    pictures = Labelled.of(np.zeros(size, np.intp), wholes, descriptor, new_index).with_regions(
        [FrameFeatures.of(*each, boxes) for each in zip(wholes, parts, strict=True)]
    )
    holding = (np.flatnonzero((held == n).any(axis=1)) + 1 for n in range(40))
    return pictures, [Thing("part", ids) for ids in holding if len(ids) > 10]
