"""Clients that replay one history at their own pace, while the replica loads and restarts."""

from contextlib import contextmanager

import numpy as np
import pytest

from index.batch import checked_batch
from index.ray.replica import Replica
from index.ray.source import Changes, Moment

IDS = np.arange(1, 9)


def rows(state, ids):
    """A state is each id's code of one byte, or 0 where it is absent."""
    held = ids[state[ids] > 0]
    return checked_batch(8, held, state[held, None])


@pytest.mark.parametrize("seed", range(20))
def test_no_client_reads_anything_older_than_its_own_revision(seed, tmp_path):
    random = np.random.default_rng(seed)
    history, reached = [np.zeros(len(IDS) + 1, np.uint8)], [0, 0, 0]
    replica, ready = Replica(8), {0, 1, 2}
    replica.reach(Moment())

    def step():
        history.append(history[-1].copy())
        history[-1][random.choice(IDS)] = random.choice([0, len(history) % 255 + 1])
        client = random.integers(3)
        revision = random.integers(reached[client], len(history))
        changed = IDS[np.ptp(history[reached[client] : revision + 1], axis=0)[IDS] > 0]
        replica.add(rows(history[revision], changed), Moment(revision))
        replica.remove(changed[history[revision][changed] == 0], Moment(revision))
        reached[client] = revision
        if client in ready and random.random() < 0.5:
            replica.reach(Moment(revision))
        check()

    def check():
        held = replica.index.codes(IDS)[:, 0]
        for client in ready:
            possible = history[reached[client] : replica.ceiling.revision + 1]
            assert (np.array(possible)[:, IDS] == held).any(axis=0).all()

    def batches(state, changed):
        for ids in np.array_split(changed, 2):
            step()
            yield rows(state, ids)
            step()

    @contextmanager
    def source(since):
        changed = None if since is None else IDS[np.ptp(history[since:], axis=0)[IDS] > 0]
        read = batches(history[-1], IDS if changed is None else changed)
        yield Changes(Moment(len(history) - 1), changed, read)

    heading = None
    for _ in range(12):
        step()
        if random.random() < 0.3:
            heading = replica.save(tmp_path / "snapshot", "shard")
        if random.random() < 0.4:
            replica, ready = Replica(8), set()
            step()
            if heading and random.random() < 0.7:
                replica.restore(tmp_path / "snapshot", heading)
        client = random.integers(3)
        ready.discard(client)
        if random.random() < 0.5:  # A process that has just started.
            reached[client] = len(history) - 1
        replica.load(source, reached[client])
        ready.add(client)
        check()
