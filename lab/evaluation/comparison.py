"""Descriptors side by side: every method, length and encoding on the same splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray
from tqdm import tqdm

from core.descriptors.descriptor import Descriptor
from core.descriptors.layout import Layout, over_layout
from core.descriptors.learners import NAMED_METHODS
from core.descriptors.learners.catalog import Learner
from core.features.cache import cached_features
from core.features.extractor import Extractor, Features
from lab.evaluation.transfer import Task, measure

Row = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    name: str
    descriptor: Descriptor | None
    """None stands for the features themselves."""
    binary: bool = True

    def values(self, features: Features, layout: Layout) -> NDArray[Any]:
        if self.descriptor is None:
            return layout.combine(features.reshape(len(features), layout.pieces, -1))
        local = replace(self.descriptor, layout=layout)
        return local.binary(features) if self.binary else local.real(features)


def variants(
    learner: Learner, methods: Sequence[str], lengths: Sequence[int], thresholds: Sequence[str]
) -> Iterator[Variant]:
    """Each method at each length that it can have, and the real-valued forms."""
    for method in tqdm(methods, desc="learning"):
        if method not in NAMED_METHODS:
            yield from (Variant(method, learner.learn(method, bits)) for bits in lengths)
            continue
        name = "mc" if method == "metaclass" else method
        whole = learner.learn(method)
        yield Variant(name, whole, binary=False)
        for threshold in thresholds:
            suffix = "-bit" if threshold == "median" else "-bit at zero"
            for bits in sorted({min(bits, whole.bits) for bits in lengths}):
                yield Variant(name + suffix, learner.learn(method, bits, threshold))


def compare(
    compared: Sequence[Variant],
    extractor: Extractor,
    task: Task,
    layout: Layout,
    *,
    examples: Sequence[int],
    repeats: int,
    seed: int,
) -> Iterator[Row]:
    features = cached_features(over_layout(extractor, layout), task.paths)
    for variant in tqdm(compared, desc=f"{task.name}, {layout.kind}"):
        values = variant.values(features, layout)
        for count in examples if task.one_class_each else examples[:1]:
            yield {
                "dataset": task.name,
                "descriptor": variant.name,
                "encoding": layout.kind,
                "binary": variant.binary,
                "length": values.shape[1],
                **measure(values, task, examples=count, repeats=repeats, seed=seed),
            }
