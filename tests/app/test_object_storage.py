"""Object storage behind a slow or a silent server of our own."""

import os
import threading
from datetime import timedelta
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
            finished.wait(before)
            self.send_response(200)
            self.send_header("Content-Length", str(int(pieces) * len(PIECE)))
            self.send_header("Last-Modified", self.date_time_string())
            self.send_header("ETag", '"1"')
            self.end_headers()
            for _ in range(int(pieces)):
                self.wfile.write(PIECE)
                finished.wait(after)

    with serving(Bucket) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        yield lambda *silence: ObjectBlobs("s3://bucket/prefix", *silence)
        finished.set()


@pytest.mark.trial
def test_a_slow_download_and_a_paused_one_outlast_half_a_minute(storage):
    paused = storage().stream("64-0-0")
    first = next(paused)
    assert len(read_blob(storage(), "9-0-4")) == 9 * len(PIECE)
    assert len(first) + sum(map(len, paused)) == 64 * len(PIECE)


@pytest.mark.parametrize("key", ["2-600-0", "2-0-600"], ids=["no reply", "half a reply"])
def test_a_silent_server_times_out(storage, key):
    with pytest.raises(BaseError, match=r"(?i)timed ?out"):
        read_blob(storage(timedelta(seconds=0.3)), key)


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_without_credentials_the_storage_is_refused_before_any_request(monkeypatch, scheme):
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "GCE_", "AZURE_")):
            monkeypatch.delenv(name)
    with pytest.raises(InputError, match="needs credentials in the environment"):
        ObjectBlobs(f"{scheme}://bucket/prefix")
