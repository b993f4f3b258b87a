import resource

import numpy as np
import pytest

from index.local import LocalIndex
from index.snapshot import SnapshotError
from tests.index.oracle import random_codes


@pytest.fixture
def saved(tmp_path):
    index = LocalIndex(64)
    index.add(np.array([1, 5, 10**6]), random_codes(np.random.default_rng(0), 3, 64))
    index.save(tmp_path / "snapshot", "label")
    return index, tmp_path / "snapshot"


def test_a_missing_snapshot_is_reported(tmp_path):
    with pytest.raises(SnapshotError, match="No such file"):
        LocalIndex.load(tmp_path / "snapshot")


def test_any_damage_is_noticed(saved):
    _, path = saved
    whole = path.read_bytes()
    places = [*range(130), *range(130, len(whole), 4999), len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, b"", whole[:30], whole[:-1], whole + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(SnapshotError):
            LocalIndex.load(path)


def test_another_format_version_is_named(saved):
    _, path = saved
    whole = path.read_bytes()
    path.write_bytes(whole[:16] + b"\x09" + whole[17:])
    with pytest.raises(SnapshotError, match="version 9"):
        LocalIndex.load(path)


def test_a_write_that_runs_out_of_room_leaves_the_old_snapshot_and_no_debris(saved):
    index, path = saved
    before = sorted(path.parent.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            index.save(path, "newer")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(path.parent.iterdir()) == before
    assert LocalIndex.load(path)[1] == "label"
