"""Rows that weigh the time of `exact: false` against its recall."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

from core.query.corpus import Corpus
from core.query.engine import rank, warm_up
from core.query.question import Options, Query
from index.interface import BitWeights, Ids
from index.local import LocalIndex
from lab.bench import baselines
from lab.bench.codes import CodeGenerator, RandomCodes, example_query, queries
from lab.bench.measuring import (
    Figures,
    K,
    PeakMemory,
    Setup,
    grow,
    race,
    recall,
    require_memory,
)

_SHARES = (0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16)
_RECALL = 0.95
_HUGE = 10  # Times --size.


def approximate(setup: Setup) -> Figures:
    """`exact: false` on realistic, real and random codes, and its curve beside FAISS's IVF."""
    require_memory(setup.realistic, setup.size, 6)
    cases = []
    with setup.index(setup.realistic) as index:
        cases.append(_trade_off(index, setup.realistic, setup.queries))
    with closing(LocalIndex(setup.real.bits)) as index:
        index.add(np.arange(len(setup.real.codes)) + 1, setup.real.codes)
        index.wait_for_partitions()
        cases.append(_trade_off(index, setup.real, setup.queries))
    with setup.index(RandomCodes()) as index:
        cases.append(_trade_off(index, RandomCodes(), setup.queries))
    table = [summary for summary, _ in cases]
    curves = [point for _, curve in cases for point in curve]
    ratios = {
        f"{row['codes']}: exact / approximate": row["exact_ms"] / row["approximate_ms"]
        for row in table
    }
    reached = {
        f"{codes}: {method}, ms at recall {_RECALL}": _time_for_recall(points)
        for codes, method in dict.fromkeys((point["codes"], point["method"]) for point in curves)
        if (points := [p for p in curves if (p["codes"], p["method"]) == (codes, method)])
        and points[-1]["recall"] >= _RECALL
    }
    return {"table": table, "curves": curves, "equal_recall": reached, "ratios": ratios}


def _time_for_recall(curve: list[Figures]) -> float:
    recalls, times = ([point[key] for point in curve] for key in ("recall", "ms"))
    return float(np.interp(_RECALL, np.maximum.accumulate(recalls), times))


def _trade_off(
    index: LocalIndex, generator: CodeGenerator, count: int
) -> tuple[Figures, list[Figures]]:
    asked = queries(generator, count)
    exact, default = partial(index.top_k, k=K), partial(index.top_k, k=K, exact=False)
    truths, answers = [exact(each).ids for each in asked], [default(each) for each in asked]

    def reading(share: float) -> baselines.Ranker:
        return lambda weights: default(weights, share=share).ids

    contenders: dict[str, Callable[[BitWeights], object]] = {"exact": exact, "default": default}
    times = race(contenders, asked)
    methods: dict[str, Callable[[float], baselines.Ranker]] = {"likethese": reading}
    if baselines.has_faiss() and index.partitions:
        methods |= baselines.inverted_fast_scans(index, index.partitions.clustering)
    curve = []
    for share in _SHARES:
        rankers = {name: method(share) for name, method in methods.items()}
        for name, ms in race(rankers, asked).items():
            found = recall(truths, [*map(rankers[name], asked)])
            curve.append(
                {"codes": generator.name, "method": name, "share": share, "ms": ms, "recall": found}
            )
    summary = {
        "codes": generator.name,
        "size": len(index),
        "exact_ms": times["exact"],
        "approximate_ms": times["default"],
        "recall": recall(truths, [answer.ids for answer in answers]),
        "worst_recall": min(recall([t], [a.ids]) for t, a in zip(truths, answers, strict=True)),
        "answered_exactly": sum(answer.exact for answer in answers) / count,
    }
    return summary, curve


def _round(corpus: Corpus, exact: bool, query: Query) -> Ids:
    return rank(query, corpus, Options(exact=exact), depth=K).page(K).results.ids


def huge(setup: Setup) -> Figures:
    """An approximate round (train and rank) on ten times --size, beside an exact one on --size."""
    generator, size = setup.realistic, _HUGE * setup.size
    require_memory(generator, size, 1.1)
    random = np.random.default_rng(3)
    asked = [example_query(generator, random) for _ in range(setup.queries)]
    with PeakMemory() as peak, setup.index(generator) as large:
        started = time.perf_counter()
        # The smaller collection is the first tenth of the larger, in the same memory.
        with closing(LocalIndex.of(large.contents, large.partitions)) as small:
            grow(large, generator, size)
            small.wait_for_partitions()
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
        "recall": found,
        "peak_memory_gb": peak.bytes / 1e9,
        "ratios": {"approximate round / exact round on a tenth as many": ratio},
    }
