"""With its model at hand, the product contacts nobody, and no library keeps an identifier.

Everything here runs in a network namespace that has only a loopback device, under strace.
"""

import os
import re
import shutil
import subprocess
import sys
from ipaddress import ip_address

import pytest

from core.features.weights import PUBLISHED, TENSORS, models_folder
from tests.app.backends import unavailable
from tests.app.processes import COMMAND
from tests.core.shapes import class_folders

pytestmark = pytest.mark.trial

# With processes of its own, so that all of them end with the script.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
VISIT = """
import re, time, httpx
patient = httpx.HTTPTransport(retries=9)
with httpx.Client(base_url="http://127.0.0.1:8000", transport=patient) as web:
    while web.get("/readyz", timeout=300).is_error:
        time.sleep(0.2)
    web.post("/v1/search", json={"positives": [1]}, timeout=300).raise_for_status()
    page = web.get("/docs").raise_for_status().text
# Swagger UI's other layout shows a badge, for which it sends the server's address away.
assert "BaseLayout" in page and not re.search("(src|href)=.(https?:)?//", page), page
"""


@pytest.fixture
def isolated(tmp_path):
    """Runs a shell script as a new user; gives whom it tried to reach, and what is in its home."""
    if not all(map(shutil.which, ["unshare", "strace", "ip"])):
        unavailable("this needs unshare, strace and ip")
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this user cannot make namespaces")
    home, log = tmp_path / "home", tmp_path / "calls"
    home.mkdir()
    (tmp_path / "models/dinov2").mkdir(parents=True)
    tensors = PUBLISHED["dinov2"].file(TENSORS, models_folder(None))
    (tmp_path / "models/dinov2" / TENSORS).symlink_to(tensors)
    # Nothing else is passed on: libraries keep quiet when they see that this is a test or CI.
    settings = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    settings |= {"HOME": home, "PYTHON": sys.executable, "LIKETHESE": COMMAND, "VISIT": VISIT}
    settings |= {"LIKETHESE_MODELS": tmp_path / "models", "LIKETHESE_DATA": tmp_path / "data"}

    def run(script):
        trace = ["strace", "-f", "--seccomp-bpf", "-e", "connect,sendto,sendmsg,sendmmsg"]
        done = subprocess.run(
            [*trace, "-o", log, *ISOLATED, "sh", "-ec", f"ip link set lo up\n{script}"],
            env=settings,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stderr
        pattern = r'htons\((\d+)\).*?inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?(.+?)"'
        tried = {
            (address, int(port))
            for port, address in re.findall(pattern, log.read_text())
            if port == "53" or not ip_address(address).is_loopback
        }
        return tried, [path.relative_to(home) for path in home.rglob("*") if path.is_file()]

    return run


def test_the_watch_sees_a_name_server_being_called_and_a_file_being_kept(isolated):
    tried, kept = isolated("""
        $PYTHON -c 'import socket
with socket.create_server(("127.0.0.1", 53)) as own: socket.create_connection(own.getsockname())'
        touch "$HOME/identifier"
    """)
    assert (tried, list(map(str, kept))) == ({("127.0.0.1", 53)}, ["identifier"])


def test_commands_and_the_server_keep_to_themselves(isolated, tmp_path):
    class_folders(tmp_path / "pictures", ["disc", "rows"], range(4))
    tried, kept = isolated("""
        $LIKETHESE train itq pictures --features dinov2 --bits 16 --out made
        $LIKETHESE eval search pictures --descriptor made --examples 1
        $LIKETHESE add pictures --descriptor made
        $LIKETHESE serve &
        $PYTHON -c "$VISIT"
        kill $! && wait $!
    """)
    assert not tried
    assert not kept


def test_other_entry_points_silence_onnx_runtime_too(isolated):
    """Ray's workers and the benchmarks' children start from other modules than the command's."""
    tried, kept = isolated("""
        for module in app.ingestion.cluster lab.bench.ingestion core.features.runtime; do
            $PYTHON -c "import $module, onnxruntime"
        done
    """)
    assert not tried
    assert not kept
