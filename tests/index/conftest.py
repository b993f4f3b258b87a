import threading
from contextlib import ExitStack, closing

import numpy as np
import pytest

from index.ray.sharded import ShardedIndex


class Truth:
    """What the database is to the service: a file that shards load from."""

    def __init__(self, path, bits):
        self.path, self.bits = path, bits
        self.write(np.zeros(0, np.int64), np.zeros((0, -(-bits // 8)), np.uint8))

    def write(self, ids, codes):
        self.ids, self.codes = ids, codes
        partial = self.path.with_name("partial.npz")
        np.savez(partial, ids=ids, codes=codes)
        partial.replace(self.path)

    def source(self):
        path = self.path

        def read():
            with np.load(path) as file:
                yield file["ids"], file["codes"]

        return read


@pytest.fixture
def truth(tmp_path):
    return Truth(tmp_path / "truth.npz", 200)


@pytest.fixture
def open_sharded(cluster, truth):
    with ExitStack() as stack:

        def open_(**options):
            index = ShardedIndex(truth.bits, address=cluster, source=truth.source(), **options)
            return stack.enter_context(closing(index))

        yield open_


@pytest.fixture
def segments_of(monkeypatch):
    """Sets how many rows a segment has, once no earlier test's index is making segments."""
    for thread in threading.enumerate():
        if thread.name == "partitioner":
            thread.join()
    return lambda rows: monkeypatch.setattr("index.segments._MOST_ROWS", rows)
