"""Records what transformers gives for the test photos and texts, in tests/reference/vectors.npz.

PyTorch stays out of the project's environment. Make another with `torch transformers pillow`:

    python -m tests.reference.record_vectors OTHER/bin/python

With folders after that, it records nothing and prints how well 25 pictures of each agree.
"""

import sys
from pathlib import Path

import numpy as np

from core.features.cache import cached_features
from core.features.catalog import load_extractor
from core.features.weights import PUBLISHED
from core.folders import walk
from lab.bench.peer import run_peer
from tests.reference.photos import TEXTS, VECTORS, photo_paths

PER_FOLDER = 25


def record(python):
    vectors = {}
    for name, weights in PUBLISHED.items():
        found = run_peer(python, weights, photo_paths(), TEXTS if weights.words else [])
        vectors[name] = found["images"]
        if weights.words:
            vectors[f"{name}-text"] = found["texts"]
    np.savez_compressed(VECTORS, **{key: np.float16(rows) for key, rows in vectors.items()})


def compare(python, folders):
    paths = []
    for folder in folders:
        every = [entry.path for entry in walk(Path(folder)) if not entry.skipped]
        paths += every[:: max(1, len(every) // PER_FOLDER)][:PER_FOLDER]
    for name, weights in PUBLISHED.items():
        theirs = run_peer(python, weights, paths)["images"]
        cosines = (cached_features(load_extractor(name), paths) * theirs).sum(axis=1)
        print(f"{name}: mean {cosines.mean():.4f}, worst {cosines.min():.4f} of {len(paths)}")


if __name__ == "__main__":
    if sys.argv[2:]:
        compare(Path(sys.argv[1]), sys.argv[2:])
    else:
        record(Path(sys.argv[1]))
