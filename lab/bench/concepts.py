"""What saved concepts add to an upload."""

import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import xxhash

from app.storage.database import in_chunks
from core.errors import InputError
from lab.bench.filters import await_idle
from lab.bench.measuring import Figures, K, Setup, milliseconds
from lab.bench.server import run, serving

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
        clients = [stack.enter_context(server.http()) for server in servers]
        table = [_race(clients, sent[:rounds], 1), _race(clients, sent[rounds:], _BATCH)]
        latest = clients[1].get("images", params={"newest_first": True, "limit": K}).json()["items"]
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


def _send(http: httpx.Client, request: httpx.Request) -> None:
    http.send(request).raise_for_status()


def _race(clients: list[httpx.Client], paths: list[Path], size: int) -> Figures:
    times: list[list[float]] = [[], []]
    for batch in in_chunks(paths, size):
        files = [("files", (path.name, path.read_bytes())) for path in batch]
        for http, own in zip(clients, times, strict=True):
            request = http.build_request("POST", "images", files=files)
            time.sleep(_PAUSE_SECONDS)
            own.append(milliseconds(partial(_send, http), request))
    without, with_them = (statistics.median(each[1:]) for each in times)
    return {
        "files": size,
        "without_ms": without,
        "with_ms": with_them,
        "with / without": with_them / without,
        "first_without_ms": times[0][0],
        "first_with_ms": times[1][0],
    }
