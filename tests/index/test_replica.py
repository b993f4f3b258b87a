"""Clients that replay one history at their own pace, while the replica loads and restarts."""

import numpy as np
import pytest

from index.batch import checked_batch
from index.ray.replica import Replica

IDS = np.arange(1, 9)


def rows(state, ids):
    """A state is each id's code of one byte, or 0 where it is absent."""
    held = ids[state[ids] > 0]
    return checked_batch(8, held, state[held, None])


@pytest.mark.parametrize("seed", range(20))
def test_no_client_reads_anything_older_than_its_own_revision(seed):
    random = np.random.default_rng(seed)
    history, reached = [np.zeros(len(IDS) + 1, np.uint8)], [0, 0, 0]
    replica, ready = Replica(8), {0, 1, 2}

    def step():
        history.append(history[-1].copy())
        history[-1][random.choice(IDS)] = random.choice([0, len(history) % 255 + 1])
        client = random.integers(3)
        revision = random.integers(reached[client], len(history))
        changed = IDS[np.ptp(history[reached[client] : revision + 1], axis=0)[IDS] > 0]
        replica.add(rows(history[revision], changed), revision)
        replica.remove(changed[history[revision][changed] == 0], revision)
        reached[client] = revision
        check()

    def check():
        held = replica.index.codes(IDS)[:, 0]
        for client in ready:
            assert (np.array(history[reached[client] :])[:, IDS] == held).any(axis=0).all()

    def source():
        for ids in np.split(IDS, 2):
            batch = rows(history[-1], ids)
            step()
            yield batch
            step()

    for _ in range(8):
        step()
        if random.random() < 0.3:
            replica, ready = Replica(8), set()
        client = random.integers(3)
        ready.discard(client)
        if random.random() < 0.5:  # A process that has just started.
            reached[client] = len(history) - 1
        replica.load(source, reached[client])
        ready.add(client)
        check()
