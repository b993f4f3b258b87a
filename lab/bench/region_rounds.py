"""A round of a session on very many pictures with regions, without a server."""

import statistics
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from app.runtime import open_collection
from app.settings import Settings
from core.query.corpus import Corpus
from core.query.engine import rank, warm_up
from core.query.question import Options, Query
from core.query.vectors import Examples, signs
from index.interface import Codes, Ids
from index.local import LocalIndex
from index.snapshot import SnapshotError
from lab.bench import server
from lab.bench.codes import before_sign, example_query
from lab.bench.measuring import Figures, K, MissingInputError, Setup, race, recall, require_memory

_REAL_PICTURES = 256
_GENERATED_AT_ONCE = 2**11
_MIXED_IN = 0.6  # Of another region's difference from the mean.
_SUGGESTIONS = 12
_EACH_WAY = 5


def region_rounds(setup: Setup) -> Figures:
    """`exact: false` on a tenth of --size pictures, beside an exact round on --size plain codes."""
    generator, real = setup.realistic, _real_codes(setup)
    require_memory(generator, setup.size, 1.2 + 1.3 * real.shape[1] / 10)
    random = np.random.default_rng(6)
    with setup.index(generator) as small, closing(_index(setup, real)) as large:
        warm_up()
        plain, regions, rows = (
            Corpus(small),
            Corpus(large, regions=real.shape[1] - 1),
            large.contents.row_count,
        )
        crops = random.choice(np.concatenate(real), (setup.queries, 1))
        asked = [
            (
                _judged(plain, example_query(generator, random)),
                _judged(regions, Query(positive_examples=Examples(crop))),
            )
            for crop in crops
        ]
        exact, rough = (partial(_round, regions, exact=each) for each in (True, False))
        contenders = {
            "plain_exact_ms": lambda pair: _round(plain, pair[0], exact=True),
            "regions_exact_ms": lambda pair: exact(pair[1]),
            "regions_approximate_ms": lambda pair: rough(pair[1]),
        }
        times = race(contenders, asked)
        found = [recall([exact(q)[0][:K]], [rough(q)[0][:K]]) for _, q in asked]
    ratio = times["regions_approximate_ms"] / times["plain_exact_ms"]
    return {
        "pictures": setup.size // 10,
        "codes": rows,
        **times,
        "recall": statistics.mean(found),
        "worst_recall": min(found),
        "ratios": {"approximate round with regions / exact round on plain codes": ratio},
    }


def _round(corpus: Corpus, query: Query, *, exact: bool) -> tuple[Ids, Ids]:
    """The first page and the suggestions. The matches are counted too."""
    ranking = rank(query, corpus, Options(exact=exact), depth=K + 1, matches=True)
    ranking.matches()
    return ranking.page(K + 1).results.ids, ranking.suggestions(_SUGGESTIONS).ids


def _judged(corpus: Corpus, query: Query) -> Query:
    """With results from all over the first page marked right, and suggestions wrong."""
    results, suggestions = _round(corpus, query, exact=True)
    right = results[: K : K // _EACH_WAY].tolist()
    wrong = [each for each in suggestions.tolist() if each not in right]
    return replace(query, positives=right, negatives=wrong[-_EACH_WAY:])


def _real_codes(setup: Setup) -> Codes:
    """`[pictures, codes of each, bytes]`, for photos in --images."""
    file = setup.work / f"region-codes-{Path(setup.features).name}.npy"
    if not file.exists():
        found = setup.photos()
        with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
            data, paths = Path(scratch, "data"), islice(found, _REAL_PICTURES)
            server.run("add", "--data", data, "--features", setup.features, "--", *paths)
            with open_collection(Settings(data)) as collection:
                corpus = collection.current.view().corpus
                ids = np.sort(corpus.index.sample(_REAL_PICTURES))
                counts = corpus.index.counts(ids)
                if (usual := int(np.median(counts))) < 2:
                    raise MissingInputError(f"{setup.features} features have no regions")
                bags = corpus.pictures.bags(ids[counts == usual])
        np.save(file, bags.codes.reshape(len(bags), usual, -1))
    return np.asarray(np.load(file))


def _index(setup: Setup, real: Codes) -> LocalIndex:
    """Each picture is a real one, whose every region has some other region mixed in."""
    snapshot = setup.work / f"region-codes-{Path(setup.features).name}-{setup.size}.snapshot"
    try:
        return LocalIndex.load(snapshot)[0]
    except SnapshotError:
        index = LocalIndex(8 * real.shape[2])
    vectors = signs(np.concatenate(real), index.bits)
    values = vectors @ before_sign(vectors)
    others = _MIXED_IN * (values - values.mean(axis=0))
    scale = 126 / (np.abs(values).max() + np.abs(others).max())
    # The quarter makes `sum > 0` round to the nearest sign.
    values, others = (np.rint(each * scale + 1 / 4).astype(np.int8) for each in (values, others))
    pictures, random = values.reshape(*real.shape[:2], -1), np.random.default_rng(0)
    ids = np.arange(setup.size // 10) + 1
    batches = np.array_split(ids, len(ids) // _GENERATED_AT_ONCE + 1)
    for batch in tqdm(batches, "Generating", leave=False, disable=None):
        mixed = np.concatenate(pictures[random.integers(len(real), size=len(batch))])
        mixed += others[random.integers(len(others), size=len(mixed))]
        codes = np.packbits(mixed > 0, axis=1, bitorder="little")
        index.add(batch, codes, np.full(len(batch), real.shape[1]))
    index.save(snapshot, "")
    return index
