"""Rows that time the exact scan."""

import json
import os
import subprocess
from contextlib import closing
from functools import partial

import numpy as np

from app.bench import baselines
from app.bench.codes import RandomCodes, Source, chunks, queries
from app.bench.measuring import (
    Figures,
    K,
    MissingInputError,
    Setup,
    at_least,
    at_most,
    grow,
    race,
    recall,
    require_memory,
)
from app.bench.server import LIKETHESE
from core.errors import InputError
from index.interface import IndexUnavailableError
from index.kernels.intrinsics import FEATURES
from index.local import LocalIndex
from index.ray.sharded import ShardedIndex, connect

_SHARDS = (2, 3)
_SMALLEST = 100_000
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
}


def scan(setup: Setup) -> Figures:
    """The exact scan beside FAISS and a plain read, on random and on realistic codes."""
    sources: list[Source] = [RandomCodes(), *([setup.realistic] if setup.codes else [])]
    table = [_scan(setup, source) for source in sources]
    targets = []
    for row in table:
        ours, kind = row["likethese_ms"], row["codes"]
        targets.append(at_most(f"{kind}: time / plain read", ours / row["plain_read_ms"], 1.15))
        if baselines.has_faiss():
            targets += [
                at_most(f"{kind}: time / IndexPQFastScan", ours / row["IndexPQFastScan_ms"], 1),
                at_least(f"{kind}: IndexPQ / time", row["IndexPQ_ms"] / ours, 12),
            ]
    faiss = baselines.faiss_build() if baselines.has_faiss() else "not installed"
    return {"faiss": faiss, "table": table, "targets": targets}


def _scan(setup: Setup, source: Source) -> Figures:
    require_memory(source, setup.size, 4.5 if baselines.has_faiss() else 1.2)
    asked = queries(source, setup.queries)
    with setup.index(source) as index:
        peers = _faiss_scans(index)
        ours = partial(index.top_k, k=K)
        times = race({"likethese": ours, "plain_read": baselines.plain_read(index), **peers}, asked)
        truths = [ours(weights).ids for weights in asked[:5]]
        recalls = {name: recall(truths, [*map(peer, asked[:5])]) for name, peer in peers.items()}
    return {
        "codes": source.name,
        **{f"{name}_ms": time for name, time in times.items()},
        **{f"{name}_recall": share for name, share in recalls.items()},
    }


def _faiss_scans(index: LocalIndex) -> dict[str, baselines.Ranker]:
    if not baselines.has_faiss():
        return {}
    return {"IndexPQFastScan": baselines.fast_scan(index), "IndexPQ": baselines.exact_pq(index)}


def avx2(setup: Setup) -> Figures:
    """The scan with both us and FAISS limited to AVX2."""
    baselines.import_faiss()
    if "avx2" not in FEATURES:
        raise MissingInputError("this row needs a CPU with AVX2")
    arguments = ["bench", "scan", "--json", f"--size={setup.size}", f"--queries={setup.queries}"]
    arguments += [f"--codes={setup.codes}"] if setup.codes else []
    done = subprocess.run([*LIKETHESE, *arguments], env=os.environ | _AVX2, stdout=subprocess.PIPE)
    if done.returncode:
        raise InputError("the scan failed when limited to AVX2")
    report = json.loads(done.stdout)
    row = report["rows"]["scan"]
    targets = [target for target in row["targets"] if "FastScan" in target["what"]]
    return {"kernel": report["machine"]["kernel"], **row, "targets": targets}


def scaling(setup: Setup) -> Figures:
    """Time against the size of the collection, from 100,000 codes up."""
    source = setup.source
    require_memory(source, setup.size, 4.5)
    steps = (_SMALLEST * factor * 10**power for power in range(5) for factor in (1, 3))
    asked, table = queries(source, setup.queries), []
    with closing(LocalIndex(source.bits)) as index:
        ours = {
            "likethese": partial(index.top_k, k=K),
            "likethese_approximate": partial(index.top_k, k=K, exact=False),
        }
        for size in [*(step for step in steps if step < setup.size), setup.size]:
            grow(index, source, size)
            times = race({**ours, **_faiss_scans(index)}, asked)
            table.append({"size": size, **{f"{name}_ms": time for name, time in times.items()}})
    return {"codes": source.name, "table": table}


def shards(setup: Setup) -> Figures:
    """What Ray adds to an exact query on the same cores."""
    try:
        connect("local")
    except IndexUnavailableError as error:
        raise MissingInputError(str(error)) from error
    source = setup.source
    require_memory(source, setup.size, 3)
    asked, table = queries(source, setup.queries), []
    with setup.index(source) as local:
        for count in _SHARDS:
            stream = partial(chunks, source, 0, setup.size)
            sharded = ShardedIndex(source.bits, address="local", shards=count, source=stream)
            with closing(sharded):
                sharded.settle()
                whole, parted = partial(local.top_k, k=K), partial(sharded.top_k, k=K)
                times = race({"local": whole, "sharded": parted}, asked)
                same = all(np.array_equal(whole(each)[:2], parted(each)[:2]) for each in asked)
            times = {f"{name}_ms": time for name, time in times.items()}
            table.append({"shards": count, **times, "identical": same})
    targets = [
        at_most(f"{row['shards']} shards: time / local", row["sharded_ms"] / row["local_ms"], 1.25)
        for row in table
    ]
    return {"codes": source.name, "table": table, "targets": targets}
