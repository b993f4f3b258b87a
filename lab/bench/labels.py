"""The calls about labels, and a batch of searches, on synthetic vectors in many classes."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from core.query.vectors import Vectors
from lab.bench.filters import await_idle
from lab.bench.measuring import Figures, Setup, milliseconds
from lab.bench.server import Client, run, serving

_WIDTH = 512
_PER_CLASS = 100
_BATCH = 64


def labels(setup: Setup) -> Figures:
    """One picture in fifty has no class."""
    count, random = max(setup.size // 100, 1000), np.random.default_rng(0)
    classes = random.integers(count // _PER_CLASS, size=count)
    vectors = random.standard_normal((count // _PER_CLASS, _WIDTH), np.float32)[classes]
    vectors += 1.5 * random.standard_normal(vectors.shape, np.float32)
    with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
        file, manifest, data = (Path(scratch, name) for name in ("x.npy", "x.csv", "data"))
        np.save(file, vectors)
        rows = (f"{n},{f'c{each}' if n % 50 else ''}\n" for n, each in enumerate(classes))
        manifest.write_text("".join(["name,kind\n", *rows]))
        run("import-vectors", file, "--manifest", manifest, "--data", data)
        with serving(data) as server, server.http() as http, server.client() as client:
            await_idle(server)
            batches = [_batch(client, vectors, random) for _ in range(setup.queries + 1)]
            calls = _calls(http)
    later = {name: statistics.median(each[name] for each in batches[1:]) for name in batches[0]}
    table = [{"64 searches": "first", **batches[0]}, {"64 searches": "later", **later}]
    return {"images": count, "classes": count // _PER_CLASS, **calls, "batches": table}


def _batch(client: Client, vectors: Vectors, random: np.random.Generator) -> Figures:
    asked = random.choice(vectors, _BATCH) + random.standard_normal((_BATCH, _WIDTH))
    searches = [{"vectors": [each], "limit": 10} for each in asked.tolist()]
    alone = sum(milliseconds(lambda s: client.call("POST", "/v1/search", s), s) for s in searches)
    body = {"searches": searches}
    together = milliseconds(lambda body: client.call("POST", "/v1/search/batch", body), body)
    return {"alone_ms": alone, "batch_ms": together, "batch / alone": together / alone}


def _calls(http: httpx.Client) -> Figures:
    def timed(call: str, **content: Any) -> float:
        request = http.build_request(*call.split(), **content)
        return milliseconds(lambda each: http.send(each).raise_for_status(), request)

    form = {"by": "kind", "ids": ",".join(map(str, range(1, _BATCH + 1)))}
    return {
        "first_classify_ms": timed("POST classify", data=form),
        "classify_64_ms": timed("POST classify", data=form),
        "label_ms": timed("POST labels", json={"ids": [1], "by": "kind", "label": "c0"}),
        "classify_after_that_ms": timed("POST classify", data=form),
        "predictions_ms": timed("GET predictions?by=kind"),
        "mistakes_ms": timed("GET mistakes?by=kind"),
        "random_1000_ms": timed("POST sample", json={"size": 1000}),
        "diverse_1000_ms": timed("POST sample", json={"size": 1000, "method": "diverse"}),
    }
