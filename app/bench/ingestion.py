"""Images a second through `likethese add`, beside transformers and for 12-megapixel JPEGs."""

import io
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from app.bench import server
from app.bench.measuring import Figures, MissingInputError, Setup
from app.bench.peer import run_peer
from core.decoding import decode
from core.features.catalog import load_extractor
from core.features.extractor import Features
from core.features.weights import PUBLISHED
from core.folders import walk

_PICTURES = 72
_WARM_UP = 8
_LARGE = (4000, 3000)
_DISTINCT_LARGE = 4


def ingestion(setup: Setup) -> Figures:
    """Rates leave out start-up: ours is the difference between a long run and a short one."""
    found = (entry.path for entry in walk(setup.pictures()) if not (entry.skipped or entry.error))
    small = list(islice(found, _WARM_UP + _PICTURES))
    if len(small) < 3 * _WARM_UP:
        raise MissingInputError(f"this row needs at least {3 * _WARM_UP} photos in --images")
    if setup.peer_python and setup.features not in PUBLISHED:
        raise MissingInputError(f"--peer-python needs --features {' or '.join(PUBLISHED)}")
    with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
        large = _camera_sized(small, Path(scratch))
        _add(small[:1], setup)  # Downloads, builds and compiles.
        small_rate, large_rate = rate(small, setup), rate(large, setup)
        megabytes = np.mean([path.stat().st_size for path in large]) / 1e6
    figures: Figures = {
        "features": setup.features,
        "images": len(small) - _WARM_UP,
        "images_a_second": small_rate,
        "large_images_a_second": large_rate,
        "large_image_megabytes": float(megabytes),
    }
    ratios = {"rate on 12-megapixel JPEGs / on small pictures": large_rate / small_rate}
    if setup.peer_python:
        paths = small[_WARM_UP:]
        peer = run_peer(setup.peer_python, PUBLISHED[setup.features], paths)
        peer_rate = len(paths) / peer["seconds"]
        figures |= {"peer": peer["versions"], "peer_images_a_second": peer_rate}
        cosines = (_features(paths, setup.features) * peer["images"]).sum(axis=1)
        figures["worst_cosine_to_peer"] = float(cosines.min())
        ratios["rate / transformers on PyTorch in float32"] = small_rate / peer_rate
    return figures | {"ratios": ratios}


def rate(paths: Sequence[Path], setup: Setup, *options: str) -> float:
    seconds = _add(paths, setup, *options) - _add(paths[:_WARM_UP], setup, *options)
    if seconds <= 0:
        raise MissingInputError("too few photos in --images to tell their time from start-up's")
    return (len(paths) - _WARM_UP) / seconds


def _add(paths: Sequence[Path], setup: Setup, *options: str) -> float:
    with tempfile.TemporaryDirectory(dir=setup.work) as data:
        chosen = "--data", data, "--features", setup.features, *options
        return server.run("add", *chosen, "--", *paths)[0]


def _features(paths: Sequence[Path], name: str) -> Features:
    model = load_extractor(name)
    return model.extract([model.prepare(decode(path, min_side=model.side).image) for path in paths])


def _camera_sized(originals: Sequence[Path], folder: Path) -> list[Path]:
    """As many 12-megapixel files. Grain gives them a camera's size, which decoding time follows."""
    grain = np.random.default_rng(0).integers(-7, 8, (*_LARGE[::-1], 1), np.int16)
    contents = []
    for path in originals[:_DISTINCT_LARGE]:
        pixels = np.asarray(decode(path).image.resize(_LARGE)) + grain
        file = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
        contents.append(file.getvalue())
    paths = [folder / f"{number}.jpg" for number in range(len(originals))]
    for number, path in enumerate(paths):
        # Bytes after the picture's end keep the files from being duplicates.
        path.write_bytes(contents[number % len(contents)] + path.name.encode())
    return paths
