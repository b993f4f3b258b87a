"""What saved concepts add to an upload."""

import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import xxhash

from app.bench.filters import await_idle
from app.bench.measuring import Figures, K, Setup, milliseconds
from app.bench.server import run, serving
from app.storage.database import in_chunks
from core.errors import InputError

_CONCEPTS = 100
_BATCH = 16
_MOST_HELD = 2000
_PAUSE_SECONDS = 0.03


def concepts(setup: Setup) -> Figures:
    """Two servers of one collection get the same files in turn. `hog` hides the least."""
    found = list(setup.photos())
    paths = [found[at] for at in np.random.default_rng(0).permutation(len(found))]
    rounds = setup.queries + 1
    sent, held = paths[: rounds * (1 + _BATCH)], paths[rounds * (1 + _BATCH) :][:_MOST_HELD]
    if not held:
        raise InputError(f"{setup.images} has too few pictures for so many --queries")
    with tempfile.TemporaryDirectory(dir=setup.work) as scratch, ExitStack() as stack:
        without, with_them = Path(scratch, "without"), Path(scratch, "with")
        for data in (without, with_them):
            shutil.copytree(_collection(setup, held), data)
        with serving(with_them) as server, server.client() as client:
            for number, positives in enumerate(client.questions(_CONCEPTS)):
                session = client.call("POST", "/v1/sessions", {"positives": positives})["id"]
                client.call("POST", "/v1/concepts", {"name": f"c{number}", "session_id": session})
        servers = [stack.enter_context(serving(data)) for data in (without, with_them)]
        for server in servers:
            await_idle(server)
        http = stack.enter_context(httpx.Client(timeout=None, trust_env=False))
        urls = [f"http://127.0.0.1:{server.port}/v1/images" for server in servers]
        table = [_race(http, urls, sent[:rounds], 1), _race(http, urls, sent[rounds:], _BATCH)]
        latest = http.get(urls[1], params={"newest_first": True, "limit": K}).json()["items"]
    return {
        "images": len(held),
        "concepts": _CONCEPTS,
        "concepts_of_an_upload": statistics.mean(len(each["concepts"]) for each in latest),
        "table": table,
    }


def _collection(setup: Setup, paths: list[Path]) -> Path:
    """Made once for each --work folder."""
    data = setup.work / f"hog-{xxhash.xxh32_hexdigest(b''.join(map(bytes, paths)))}"
    if not data.exists():
        with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
            run("add", *paths, "--data", made := Path(scratch, "data"), "--features", "hog")
            made.rename(data)
    return data


def _race(http: httpx.Client, urls: list[str], paths: list[Path], size: int) -> Figures:
    times: list[list[float]] = [[], []]
    for batch in in_chunks(paths, size):
        files = [("files", (path.name, path.read_bytes())) for path in batch]
        for url, own in zip(urls, times, strict=True):
            request = http.build_request("POST", url, files=files)
            time.sleep(_PAUSE_SECONDS)
            own.append(milliseconds(lambda each: http.send(each).raise_for_status(), request))
    without, with_them = (statistics.median(each[1:]) for each in times)
    return {
        "files": size,
        "without_ms": without,
        "with_ms": with_them,
        "with / without": with_them / without,
        "first_without_ms": times[0][0],
        "first_with_ms": times[1][0],
    }
