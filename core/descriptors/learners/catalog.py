"""Every learner by name, behind one call."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.datasets import Dataset
from core.descriptors.descriptor import Descriptor
from core.descriptors.learners import classemes, hashing, metaclasses, picodes
from core.descriptors.learners.basis import Basis
from core.descriptors.learners.selection import shorten
from core.errors import InputError
from core.features.cache import cached_features
from core.features.extractor import Extractor
from core.folders import display_name

DEFAULT_BITS = 1024
_BASELINES = {"lsh": hashing.lsh, "itq": hashing.itq, "cca-itq": hashing.cca_itq}


@dataclass(frozen=True)
class Learner:
    """Learns descriptors from one basis, fitting the classifiers that they share only once."""

    basis: Basis

    @classmethod
    def on(cls, dataset: Dataset, extractor: Extractor, seed: int = 0) -> "Learner":
        features = cached_features(extractor, dataset.paths)
        if not np.ptp(features, axis=0).any():
            raise InputError(f"every picture in {display_name(dataset.root)} looks the same")
        return cls(Basis(extractor, features, dataset.labels, dataset.classes, seed))

    def learn(
        self,
        method: str,
        bits: int | None = None,
        threshold: str = "median",
        tuning: picodes.Tuning | None = None,
    ) -> Descriptor:
        """Classemes and meta-classes have a natural length, which `bits` can only shorten."""
        if method in _BASELINES:
            return _BASELINES[method](self.basis, bits or DEFAULT_BITS)
        if method == "picodes":
            return picodes.picodes(self.basis, bits or DEFAULT_BITS, tuning or picodes.Tuning())
        if method == "mc-lsh":
            return metaclasses.hashed(self._metaclasses, self.basis, bits or DEFAULT_BITS)
        if method not in ("classemes", "metaclass"):
            raise InputError(f"unknown method {method!r}")
        descriptor = self._classemes if method == "classemes" else self._metaclasses
        if threshold == "median":
            descriptor = classemes.split_evenly(descriptor, self.basis.features)
        return shorten(descriptor, self.basis, bits or descriptor.bits)

    @cached_property
    def _classemes(self) -> Descriptor:
        return classemes.classemes(self.basis)

    @cached_property
    def _metaclasses(self) -> Descriptor:
        return metaclasses.metaclasses(self.basis)
