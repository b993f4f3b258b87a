"""Rows that weigh the time of `exact: false` against its recall."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

from app.bench import baselines
from app.bench.codes import RandomCodes, Source, queries
from app.bench.measuring import (
    Figures,
    K,
    PeakMemory,
    Setup,
    at_least,
    at_most,
    grow,
    race,
    recall,
    require_memory,
)
from core.query.corpus import Corpus
from core.query.engine import answer, warm_up
from core.query.question import Options, Query
from core.query.vectors import Examples
from index.interface import Codes, Ids, Weights
from index.local import LocalIndex

_SHARES = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16)
_HUGE = 10  # Times --size.


def approximate(setup: Setup) -> Figures:
    """`exact: false` on realistic, real and random codes, and its curve beside FAISS's IVF."""
    require_memory(setup.realistic, setup.size, 4.5)
    cases = []
    with setup.index(setup.realistic) as index:
        cases.append(_trade_off(index, setup.realistic, setup.queries))
    with closing(LocalIndex(setup.real.bits)) as index:
        index.add(np.arange(len(setup.real.codes)) + 1, setup.real.codes)
        index.settle()
        cases.append(_trade_off(index, setup.real, setup.queries))
    with setup.index(RandomCodes()) as index:
        cases.append(_trade_off(index, RandomCodes(), setup.queries))
    table = [summary for summary, _ in cases]
    realistic = table[0]
    targets = [
        at_least("exact time / time", realistic["exact_ms"] / realistic["approximate_ms"], 10),
        at_least(f"recall at {K}", realistic["recall"], 0.95),
    ]
    return {"table": table, "curves": [p for _, curve in cases for p in curve], "targets": targets}


def _trade_off(index: LocalIndex, source: Source, count: int) -> tuple[Figures, list[Figures]]:
    asked = queries(source, count)
    exact, default = partial(index.top_k, k=K), partial(index.top_k, k=K, exact=False)
    truths, answers = [exact(each).ids for each in asked], [default(each) for each in asked]

    def reading(share: float) -> baselines.Ranker:
        return lambda weights: default(weights, share=share).ids

    contenders: dict[str, Callable[[Weights], object]] = {"exact": exact, "default": default}
    times = race(contenders, asked)
    methods: dict[str, Callable[[float], baselines.Ranker]] = {"likethese": reading}
    if baselines.has_faiss() and index.partitions:
        clustering = index.partitions.clustering
        methods["IndexIVFPQFastScan"] = baselines.inverted_fast_scan(index, clustering)
    curve = []
    for share in _SHARES:
        rankers = {name: method(share) for name, method in methods.items()}
        for name, ms in race(rankers, asked).items():
            found = recall(truths, [*map(rankers[name], asked)])
            curve.append(
                {"codes": source.name, "method": name, "share": share, "ms": ms, "recall": found}
            )
    summary = {
        "codes": source.name,
        "size": len(index),
        "exact_ms": times["exact"],
        "approximate_ms": times["default"],
        "recall": recall(truths, [answer.ids for answer in answers]),
        "worst_recall": min(recall([t], [a.ids]) for t, a in zip(truths, answers, strict=True)),
        "answered_exactly": sum(answer.exact for answer in answers) / count,
    }
    return summary, curve


def _round(corpus: Corpus, exact: bool, positives: Codes) -> Ids:
    query = Query(positive_examples=Examples(positives))
    return answer(query, corpus, Options(exact=exact), depth=K).ranking.ids


def huge(setup: Setup) -> Figures:
    """An approximate round (train and rank) on ten times --size, beside an exact one on --size."""
    source, size = setup.realistic, _HUGE * setup.size
    require_memory(source, size, 1.1)
    random = np.random.default_rng(3)
    asked = [source.examples(random) for _ in range(setup.queries)]
    with PeakMemory() as peak, setup.index(source) as large:
        started = time.perf_counter()
        # The smaller collection is the first tenth of the larger, in the same memory.
        with closing(LocalIndex.of(large.store, large.partitions)) as small:
            grow(large, source, size)
            small.settle()
            seconds = time.perf_counter() - started
            warm_up()
            rounds = {
                "exact_round_ms": partial(_round, Corpus(small), True),
                "huge_approximate_round_ms": partial(_round, Corpus(large), False),
            }
            times = race(rounds, asked)
        exact = partial(_round, Corpus(large), True)
        times |= race({"huge_exact_round_ms": exact}, asked[:5])
        found = recall([*map(exact, asked)], [*map(rounds["huge_approximate_round_ms"], asked)])
    ratio = times["huge_approximate_round_ms"] / times["exact_round_ms"]
    return {
        "huge_size": size,
        "generating_and_partitioning_seconds": seconds,
        **times,
        "targets": [
            at_most("time / exact round on a tenth as many", ratio, 1),
            at_least(f"recall at {K}", found, 0.95),
            at_most("peak memory, GB", peak.bytes / 1e9, 16),
        ],
    }
