import importlib.util

import pytest

from index.ray.cluster import connect

OUTSIDE_SERVERS = {"browser", "cluster", "postgres", "s3"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if OUTSIDE_SERVERS.intersection(item.fixturenames):
            item.add_marker("trial")


@pytest.fixture(scope="session")
def cluster():
    """The address of a Ray cluster on loopback."""
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed: add the `cluster` extra")
    return connect("local")
