"""A real browser on a page of another origin."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.app.api import new_collection, upload_subjects
from tests.app.processes import Server

pytestmark = pytest.mark.trial

SEARCH_AND_SHOW = """async ([shop, key]) => {
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const status = (path, options) =>
    fetch(shop + path, { headers, ...options }).then((reply) => reply.status, () => "blocked");
  const shows = (query) => {
    const image = new Image();
    image.src = `${shop}/images/1/thumbnail${query}`;
    return image.decode().then(() => true, () => false);
  };
  const asked = fetch(`${shop}/image-token`, { headers });
  const { token } = await asked.then((reply) => reply.json(), () => ({}));
  return [
    await status("/search", { method: "POST", body: '{"positives": [1]}' }),
    await status("/images/99", { method: "DELETE" }),
    await shows(""),
    await shows(`?token=${token}`),
  ];
}"""


@contextmanager
def site(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("options", "expected"),
    [((), [200, 403, True, True]), (("--require-key",), [200, 404, False, True])],
)
def test_only_a_named_origin_searches_and_shows(page, tmp_path, options, expected):
    with (
        site(tmp_path) as named,
        site(tmp_path) as other,
        Server(tmp_path / "data", "--features", "hog", "--allow-origin", named, *options) as server,
    ):
        upload_subjects(new_collection(server.client, "shop"), 1)
        arguments = [f"{server.url}/v1/collections/shop", server.key]
        page.goto(named)
        assert page.evaluate(SEARCH_AND_SHOW, arguments) == expected
        page.goto(other)
        assert page.evaluate(SEARCH_AND_SHOW, arguments) == ["blocked", "blocked", False, False]
