"""Collections of ready-made codes, whose right answers are known."""

from dataclasses import replace

import numpy as np

from app.ingestion.sources.vectors.arrays import CodeFile
from app.runtime import open_collection


def clustered_codes(count, classes, seed=0):
    """Row i is of class i % classes, and differs from its centre in a fifth of its bits."""
    centres = np.random.default_rng(0).random((classes, 1024)) < 0.5
    labels = np.arange(count) % classes
    noise = np.random.default_rng([1, seed]).random((count, 1024)) < 0.2
    return np.packbits(centres[labels] ^ noise, axis=1, bitorder="little"), labels


def collection_of(codes, settings, folder):
    """Imports the codes, and returns the settings that open them."""
    settings = replace(settings, features=None)
    np.save(folder / "codes.npy", codes)
    with open_collection(settings, create=True) as collection:
        assert sum(collection.import_codes(CodeFile(folder / "codes.npy"))) == len(codes)
    return settings
