"""What a filter adds to a query over HTTP, while writes go on."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from lab.bench.measuring import Figures, K, Setup, milliseconds
from lab.bench.server import Client, Server, await_snapshot, import_codes, serving

_COLOURS = ["red", "green", "blue", "black", "white", "grey", "yellow", "pink"]
_PAUSE_SECONDS = 0.03
_IDLE_SECONDS = 3
_IDLE_PERCENT = 5

# Each gives another filter for every number.
_FILTERS: dict[str, Callable[[int], dict[str, Any]]] = {
    "a tag": lambda n: {"tags": [f"shop {n % 100}"]},
    "a range": lambda n: {"metadata": {"price": {"$gte": n, "$lt": 500 + n}}},
    "any and not": lambda n: {
        "any": [{"metadata": {"colours": "red"}}, {"metadata": {"price": {"$lt": n}}}],
        "not": {"tags": ["shop 7"]},
    },
    "1,000 values": lambda n: {
        "metadata": {"sku": {"$in": [f"SKU-{n + 997 * i}" for i in range(1000)]}}
    },
    "words": lambda n: {"words": f"shop {n + 10}"},
}


def records(rows: int) -> Iterator[dict[str, Any]]:
    """A shop's: a name, a tag, and three metadata keys."""
    random = np.random.default_rng(0)
    for row, (shop, price, *colours) in enumerate(random.integers(0, 10**5, (rows, 4)).tolist()):
        metadata = {
            "sku": f"SKU-{row}",
            "price": price / 100,
            "colours": [_COLOURS[each % len(_COLOURS)] for each in colours],
        }
        yield {"name": f"IMG_{row}.jpg", "tags": [f"shop {shop % 100}"], "metadata": metadata}


def filters(setup: Setup) -> Figures:
    """On a tenth of --size. A picture is relabelled before every query, filtered or not."""
    rows = setup.size // 10
    with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
        data = Path(scratch, "data")
        manifest = Path(scratch, "manifest.jsonl")
        with manifest.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records(rows))
        seconds, peak = import_codes(data, setup.generator, 0, rows, "--manifest", manifest)
        with serving(data) as server, server.client() as client:
            await_snapshot(data)
            await_idle(server)
            asked = client.questions(setup.queries)
            table = [
                {"filter": name} | _costs(client, asked, each, rows)
                for name, each in _FILTERS.items()
            ]
    return {
        "images": rows,
        "import_seconds": seconds,
        "import_peak_mb": peak / 1e6,
        "server_peak_mb": server.peak.bytes / 1e6,
        "table": table,
    }


def await_idle(server: Server) -> None:
    """A new server reads the filters' columns, and partitions its codes."""
    process = psutil.Process(server.pid)
    while process.cpu_percent(_IDLE_SECONDS) > _IDLE_PERCENT:
        pass


def _costs(
    client: Client, asked: list[list[int]], numbered: Callable[[int], dict[str, Any]], rows: int
) -> Figures:
    random, fresh = np.random.default_rng(1), count(1)
    kinds: dict[str, Callable[[], object]] = {
        "none": lambda: None,
        "repeated": lambda: numbered(0),
        "new": lambda: numbered(next(fresh)),
    }
    times: dict[str, list[float]] = {kind: [] for kind in kinds}
    for positives in [asked[0], *asked]:
        for kind, wanted in kinds.items():
            image_id, price = random.integers(1, rows, 2).tolist()
            client.call("PATCH", f"/v1/images/{image_id}", {"metadata": {"price": price % 1000}})
            time.sleep(_PAUSE_SECONDS)
            body = {"positives": positives, "limit": K, "filter": wanted()}
            times[kind].append(milliseconds(lambda b: client.call("POST", "/v1/search", b), body))
    none, repeated, new = (statistics.median(each[1:]) for each in times.values())
    return {"unfiltered_ms": none, "repeated / that": repeated / none, "new / that": new / none}
