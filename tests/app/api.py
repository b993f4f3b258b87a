"""The real service in this process, behind its real HTTP application."""

import tempfile
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

from fastapi.testclient import TestClient

from app.api.application import create_app
from app.api.problems import TYPES
from app.runtime import Runtime, open_collection
from app.settings import Settings
from app.storage.database import FILE_NAME
from core.durable import make_folder
from tests.app.pictures import SUBJECTS, picture
from tests.app.processes import wait_until


@cache
def _new_database(features):
    """Making one takes longer than most tests do, so they start from a copy."""
    with tempfile.TemporaryDirectory() as folder:
        with open_collection(Settings(Path(folder), features=features), create=True) as collection:
            collection.current.choose_encoding()
        return Path(folder, FILE_NAME).read_bytes()


@contextmanager
def running(settings, folders=(), *, key_required=False, allowed_origins=()):
    data, features = settings.data, settings.features
    if features and settings == Settings(data, features=features) and not data.exists():
        make_folder(data)
        (data / FILE_NAME).write_bytes(_new_database(features))
    with ExitStack() as stack:
        runtime = stack.enter_context(closing(Runtime(settings)))
        runtime.start(list(folders))
        app = create_app(runtime, key_required=key_required, allowed_origins=allowed_origins)
        client = stack.enter_context(TestClient(app, base_url="http://localhost"))
        client.keys, client.collection = runtime.keys, runtime.collection
        client.collections = runtime.collections
        yield client


class Within:
    """The client, with each path under /v1 sent to a named collection."""

    def __init__(self, client, name):
        self._client, self._prefix = client, f"/v1/collections/{name}/"

    def request(self, method, path, **options):
        return self._client.request(method, path.replace("/v1/", self._prefix, 1), **options)

    def __getattr__(self, method):
        return partial(self.request, method.upper())


def new_collection(client, name, **choice):
    ok(client.post("/v1/collections", json={"name": name, **choice}))
    return Within(client, name)


def ok(response):
    assert response.is_success, response.text
    return (
        response.json() if response.headers.get("content-type") == "application/json" else response
    )


def refused(response, status, *phrases):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["type"] in TYPES
    for phrase in phrases:
        assert phrase in problem["detail"]


def upload(client, files, **fields):
    """`files` maps names to bytes. Returns the items."""
    parts = [("files", file) for file in files.items()]
    return ok(client.post("/v1/images", files=parts, data=fields))["items"]


def upload_subjects(client, each=3, subjects=SUBJECTS):
    """Returns the ids of each subject's pictures."""
    files = {f"{name}/{n}.jpg": picture(name, n) for name in subjects for n in range(each)}
    ids = [item["id"] for item in upload(client, files)]
    return {name: ids[at * each : (at + 1) * each] for at, name in enumerate(subjects)}


def search(client, **query):
    return ok(client.post("/v1/search", json=query))


def ids_of(reply, key="results"):
    return [result["id"] for result in reply[key]]


def listed(client, **query):
    return ok(client.get("/v1/images", params={"limit": 1000, **query}))["items"]


def bearer(client, *, only=None, **rights):
    entries = only and list(map(client.collections.stores.require, only))
    key = client.keys.create("test", collections=entries, **rights)[1]
    return {"Authorization": f"Bearer {key}"}


def problems(settings, *, repair=False):
    """What `check` finds."""
    with open_collection(settings) as collection:
        return collection.check(repair=repair).problems


def reencode(settings, **choice):
    with open_collection(settings) as collection:
        return collection.reencode(Settings(settings.data, **choice))


def names(client):
    return {image["name"]: image["id"] for image in listed(client)}


def in_step(client):
    def progress():
        indexing = ok(client.get("/v1/stats"))["indexing"]
        return not indexing["active"] and indexing

    return wait_until(progress)
