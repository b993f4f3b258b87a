"""A model's download, from a hub of our own."""

import os
import random
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.core.local_server import serving

CONTENT = random.Random(0).randbytes(25 * 2**20)
DOWNLOAD = """
from core.features.download import download
print(download("some/model", "0" * 40, "weights"))
"""


@pytest.fixture
def hub(tmp_path):
    """Its first reply with content stops half-way, and never goes on."""
    state = SimpleNamespace(requests=[], sent=[], ranges=True)
    finished = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append(self.headers)
            asked = self.headers["Range"] if state.ranges else None
            start = int(asked.removeprefix("bytes=").removesuffix("-")) if asked else 0
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", str(len(CONTENT) - start))
            if asked:
                self.send_header(
                    "Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}"
                )
            self.end_headers()
            return start

        def do_GET(self):
            part = CONTENT[self.do_HEAD() :] if state.sent else CONTENT[self.do_HEAD() : 15 * 2**20]
            state.sent.append(len(part))
            self.wfile.write(part)
            finished.wait()

    (tmp_path / "token").write_text("hf_someones_login")
    with serving(Hub) as address:
        settings = {name: value for name, value in os.environ.items() if "HF_" not in name}
        settings |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"}
        state.start = lambda: subprocess.Popen(
            [sys.executable, "-c", DOWNLOAD], env=settings, stdout=subprocess.PIPE, text=True
        )
        yield state
        finished.set()


@pytest.mark.parametrize("ranges", [True, False], ids=["with ranges", "without"])
def test_a_killed_download_goes_on_where_it_stopped_and_names_nobody(hub, tmp_path, ranges):
    hub.ranges = ranges
    with hub.start() as first:
        while not any(part.stat().st_size for part in tmp_path.rglob("*.incomplete")):
            assert first.poll() is None
            time.sleep(0.02)
        first.kill()
    assert Path(hub.start().communicate()[0].strip()).read_bytes() == CONTENT
    assert (hub.sent[1] < len(CONTENT)) == ranges
    assert not [*tmp_path.rglob("*.incomplete"), *tmp_path.rglob("*.partial")]
    for headers in hub.requests:
        assert "Authorization" not in headers
        told = {part.partition("/")[0].strip() for part in headers["User-Agent"].split(";")}
        assert told <= {"unknown", "hf_hub", "python"}
