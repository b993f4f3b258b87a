import importlib.util

import pytest

from index.cluster import connect


@pytest.fixture(scope="session")
def cluster():
    """The address of a Ray cluster on loopback."""
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed: add the `cluster` extra")
    return connect("local")
