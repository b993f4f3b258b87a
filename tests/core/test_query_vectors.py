import numpy as np
import pytest

from core.query.vectors import among


@pytest.mark.parametrize("count", [0, 1, 3, 500])
def test_among_agrees_with_numpy_where_ids_share_their_low_bits(count):
    random = np.random.default_rng(count)
    ids = random.integers(40, size=2000) * 2**16 + random.integers(40, size=2000)
    few = random.choice(ids, count)
    np.testing.assert_array_equal(among(ids, few), np.isin(ids, few))
    assert among(ids[:0], few).shape == (0,)
