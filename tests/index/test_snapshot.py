import subprocess
import sys
from itertools import chain

import numpy as np
import pytest

from index.local import LocalIndex
from index.snapshot import SnapshotError
from tests.index.oracle import random_codes, shuffle_rows


def save(tmp_path):
    """With every kind of segment."""
    index = LocalIndex(64)
    codes = random_codes(np.random.default_rng(0), 7, 64)
    index.add(np.array([1, 5]), codes[:2])
    shuffle_rows(index)
    index.add(np.array([7, 10**6]), codes[2:], np.array([4, 1]))
    index.save(tmp_path / "snapshot", "label")
    return tmp_path / "snapshot"


def test_a_missing_snapshot_is_reported(tmp_path):
    with pytest.raises(SnapshotError, match="No such file"):
        LocalIndex.load(tmp_path / "snapshot")


def test_any_damage_is_noticed(tmp_path, segments_of):
    segments_of(64)
    path = save(tmp_path)
    whole = path.read_bytes()
    places = range(0, len(whole), 2)
    flipped = (whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :] for at in places)
    for damaged in chain(flipped, [b"", whole[:30], whole[:-1], whole + b"\0"]):
        path.write_bytes(damaged)
        with pytest.raises(SnapshotError):
            LocalIndex.load(path)


def test_another_format_version_is_named(tmp_path):
    path = save(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[:16] + b"\x09" + whole[17:])
    with pytest.raises(SnapshotError, match="version 9"):
        LocalIndex.load(path)


def test_it_needs_nothing_that_windows_lacks(tmp_path):
    path = save(tmp_path)
    script = """
import os, sys
from pathlib import Path
for name in ("pread", "preadv", "pwrite", "nice", "sched_getaffinity", "sched_setaffinity"):
    vars(os).pop(name, None)
def refuse_folders(event, arguments):
    if event == "open" and isinstance(arguments[0], str | Path) and os.path.isdir(arguments[0]):
        raise PermissionError(arguments[0])
from index.local import LocalIndex
sys.addaudithook(refuse_folders)
path = Path(sys.argv[1])
LocalIndex.load(path)[0].save(path, "again")
index, label = LocalIndex.load(path)
print(len(index), label)
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.stdout == "4 again\n", done.stderr
