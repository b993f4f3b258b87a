"""What else people do in a large library, over HTTP and beside a search."""

import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from datetime import datetime, timedelta
from itertools import chain, count
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from PIL import Image

from app.settings import Settings
from app.storage import codes, copies, imports
from app.storage.database import Connection
from app.storage.store import Store
from core.errors import InputError
from index.interface import Codes
from lab.bench.codes import chunks
from lab.bench.filters import await_idle
from lab.bench.measuring import Figures, K, Setup
from lab.bench.server import Client, await_snapshot, run, serving

_PAUSE_SECONDS = 0.03
_DEEP = 3000
_MARKED_PAGES = 5
_BROAD = 4  # Subjects in a broad session.
_TAGS = 2000
_FOLDER_SIZE = 200
_ONE_COPY_IN = 20
_YEARS = 20
_STORED_AT_ONCE = 8192


def browsing(setup: Setup) -> Figures:
    """On a tenth of --size. Each call follows a write, but for the one that says `again`."""
    with (
        serving(data := _library(setup)) as server,
        server.client() as client,
        server.http() as writer,
    ):
        await_snapshot(data)
        await_idle(server)
        visitor, asked = _Visitor(client, writer), client.questions(setup.queries + _BROAD)
        marks = [_marks(client, positives) for positives in asked]
        matches, broad_matches = [], []
        for turn in range(setup.queries + 1):
            visitor.browse(asked[turn])
            matches.append(visitor.use_session(marks[turn], ""))
            broad = sorted(set(chain(*marks[turn : turn + _BROAD])))
            broad_matches.append(visitor.use_session(broad, "broad: "))
        images = client.images()
    search = statistics.median(visitor.times["search"][1:])
    table = [
        {
            "call": name,
            "first_ms": first,
            "median_ms": statistics.median(later),
            "median / search": statistics.median(later) / search,
        }
        for name, (first, *later) in visitor.times.items()
    ]
    return {
        "images": images,
        "median_matches": int(statistics.median(matches[1:])),
        "median_broad_matches": int(statistics.median(broad_matches[1:])),
        "table": table,
    }


def _marks(client: Client, positives: list[int]) -> list[int]:
    """From all down the ranking. In a large library a few examples match next to nothing."""
    pages = (
        client.call("POST", "/v1/search", {"positives": positives, "limit": K, "offset": offset})
        for offset in range(0, _DEEP, _DEEP // _MARKED_PAGES)
    )
    return positives + [each["id"] for page in pages for each in page["results"][::10]]


class _Visitor:
    """Times calls, and leaves the library as it was."""

    def __init__(self, client: Client, writer: httpx.Client) -> None:
        self._client, self._writer = client, writer
        self.times: dict[str, list[float]] = defaultdict(list)

    def browse(self, positives: list[int]) -> None:
        question = {"positives": positives, "limit": K}
        self._timed("search", "search", question)
        self._timed("facets", "facets")
        self._timed("facets again", "facets", after_write=False)
        self._timed("facets that match", "facets?match=tag+1")
        folded = question | {"fold_duplicates": True}
        self._timed("folded, a deep page", "search", folded | {"offset": _DEEP})
        self._timed("folded, the next page", "search", folded | {"offset": _DEEP + K})

    def use_session(self, marks: list[int], kind: str) -> int:
        """Returns the number of its matches."""
        question = {"positives": marks, "fold_duplicates": True}
        session = self._client.call("POST", "/v1/sessions", question)["id"]
        newest = f"sessions/{session}?show=newest&limit={K}"
        first = self._timed(f"{kind}newest, page 1", newest)
        second = f"{newest}&offset={K}&ranking_id={first['ranking_id']}"
        self._timed(f"{kind}newest, page 2", second)
        saved = {"name": f"concept {session}", "session_id": session}
        concept = self._timed(f"{kind}saving a concept", "concepts", saved)["id"]
        for made in (f"concepts/{concept}", f"sessions/{session}"):
            self._writer.delete(made).raise_for_status()
        return int(first["matches"])

    def _timed(self, name: str, path: str, body: object = None, after_write: bool = True) -> Any:
        for how in ("add", "remove") if after_write else ():
            self._writer.post("tags", json={"ids": [1], how: ["seen"]}).raise_for_status()
        time.sleep(_PAUSE_SECONDS)
        began = time.perf_counter()
        reply = self._client.call("POST" if body else "GET", f"/v1/{path}", body)
        self.times[name].append(1000 * (time.perf_counter() - began))
        return reply


def _library(setup: Setup) -> Path:
    """Made once for each --work folder. Only a collection with a model looks for copies."""
    place = setup.place(setup.generator)
    data = place.with_name(f"library-{place.name}")
    if not data.exists():
        with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
            picture, made = Path(scratch, "first.png"), Path(scratch, "data")
            Image.radial_gradient("L").save(picture)
            run("add", picture, "--data", made, "--features", "hog")
            with closing(Store(Settings(made))) as store:
                _fill(store, setup)
            made.rename(data)
    return data


def _fill(store: Store, setup: Setup) -> None:
    with store.database.read() as connection:
        if (bits := codes.read_encoding(connection).bits) != setup.generator.bits:
            raise InputError(f"this row needs codes of {bits:,} bits")
    for ids, drawn in chunks(setup.generator, 0, setup.size // 10):
        for start in range(0, len(ids), _STORED_AT_ONCE):
            with store.database.write() as connection:
                _store(connection, int(ids[start]), drawn[start : start + _STORED_AT_ONCE])


def _store(writing: Connection, first: int, drawn: Codes) -> None:
    """Each has a date, a folder and two tags, of which some are common. A few are copies."""
    random = np.random.default_rng([5, first])
    twins = np.arange(1, len(drawn), _ONE_COPY_IN)
    drawn[twins] = drawn[twins - 1]
    days = random.uniform(0, 365 * _YEARS, len(drawn)).tolist()
    rows = {
        number: {
            "name": f"IMG_{number}.jpg",
            "code": code.tobytes(),
            "taken_at": (datetime(2005, 1, 1) + timedelta(day)).replace(microsecond=0),
        }
        for number, code, day in zip(count(first), drawn, days)
    }
    ids = imports.insert(writing, "bench", rows)
    tags = (_TAGS ** random.random((len(ids), 2))).astype(int).tolist()
    imports.set_tags(
        writing, {i: [f"tag {n}" for n in own] for i, own in zip(ids, tags, strict=True)}
    )
    imports.set_folders(writing, {i: f"Pictures/album {i // _FOLDER_SIZE}" for i in ids})
    for twin in twins.tolist():
        copies.join(writing, ids[twin - 1 : twin + 1])
