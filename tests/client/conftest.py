import uuid

import pytest

from likethese import Client
from tests.app.forked import ForkedServer


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    data = tmp_path_factory.mktemp("served")
    with ForkedServer(data, "--features", "hog", "--require-key") as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url, server.key) as client:
        yield client


@pytest.fixture
def shop(client):
    """A new collection."""
    return client.create_collection(uuid.uuid4().hex)
