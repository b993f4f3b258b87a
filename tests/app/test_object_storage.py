"""Object storage behind a slow or a silent server of our own."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest
from obstore.exceptions import BaseError

from app.storage.blobs import ObjectBlobs, read_blob
from core.errors import InputError
from tests.core.local_server import serving

PIECE = b"x" * 2**20


@pytest.fixture
def storage(monkeypatch):
    """A key is the number of pieces to send, and the seconds to wait before and after each."""
    finished = threading.Event()

    class Bucket(BaseHTTPRequestHandler):
        def do_GET(self):
            pieces, before, after = map(float, self.path.rpartition("/")[2].split("-"))
            if finished.wait(before):
                return
            self.send_response(200)
            self.send_header("Content-Length", str(int(pieces) * len(PIECE)))
            self.send_header("Last-Modified", self.date_time_string())
            self.send_header("ETag", '"1"')
            self.end_headers()
            for _ in range(int(pieces)):
                self.wfile.write(PIECE)
                if finished.wait(after):
                    return

    with serving(Bucket) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        yield lambda: ObjectBlobs("s3://bucket/prefix")
        finished.set()


@pytest.mark.trial
def test_only_silence_ends_a_download(storage):
    paused = storage().stream("64-0-0")
    first = next(paused)
    with ThreadPoolExecutor(3) as pool:
        slow, *silent = (
            pool.submit(read_blob, storage(), key) for key in ("10-0-4", "2-600-0", "2-0-600")
        )
        assert len(slow.result()) == 10 * len(PIECE)
        for download in silent:
            with pytest.raises(BaseError, match=r"(?i)timed ?out"):
                download.result()
    assert len(first) + sum(map(len, paused)) == 64 * len(PIECE)


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_without_credentials_the_storage_is_refused_before_any_request(monkeypatch, scheme):
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "GCE_", "AZURE_")):
            monkeypatch.delenv(name)
    with pytest.raises(InputError, match="needs credentials in the environment"):
        ObjectBlobs(f"{scheme}://bucket/prefix")
