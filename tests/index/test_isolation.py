"""Ray, as we start and join it, addresses nothing outside the cluster.

Everything here runs in a network namespace that has only a loopback device, under strace.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from ipaddress import ip_address

import pytest

pytestmark = pytest.mark.trial

# The loopback device also gets this address, which Ray takes for that of a real network.
HEAD = "192.0.2.1"
# With a /proc of its own, and so that every process ends with the script.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
# A device that Ray takes for a TPU, in a /dev that only this namespace sees.
PREPARE = f"""
ip link set lo up && ip address add {HEAD}/32 dev lo
mkdir $RAY_TMPDIR/dev && mount --rbind /dev $RAY_TMPDIR/dev && mount -t tmpfs none /dev
ln -s $RAY_TMPDIR/dev/* /dev && rm -f /dev/accel* && touch /dev/accel0
"""
SEARCH = """
import sys, numpy as np
from index.ray.sharded import ShardedIndex
codes = np.arange(20, dtype=np.uint8)[:, None]
index = ShardedIndex(8, address=sys.argv[1], shards=2, source=lambda: [(np.arange(20), codes)])
print("best", *index.top_k(2.0 ** np.arange(8), 2).ids)
import ray
print("nodes", *(node["NodeManagerAddress"] for node in ray.nodes()))
index.close()
"""


@pytest.fixture
def isolated(tmp_path):
    """Runs a shell script; gives its output, and the outside addresses that it tried."""
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed: add the `cluster` extra")
    if not all(map(shutil.which, ["unshare", "strace", "ip"])):
        pytest.skip("it needs unshare, strace and ip")
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this user cannot make namespaces")

    def run(script):
        log = tmp_path / "calls"
        trace = [
            "strace",
            "-f",
            "--seccomp-bpf",
            "-e",
            "connect,sendto,sendmsg,sendmmsg",
            "-o",
            log,
        ]
        # Short, since it holds sockets.
        with tempfile.TemporaryDirectory() as folder:
            given = {"PYTHON": sys.executable, "SEARCH": SEARCH, "RAY_TMPDIR": folder}
            inherited = {
                k: v for k, v in os.environ.items() if not re.match("RAY_|.*_proxy", k, re.I)
            }
            done = subprocess.run(
                [*trace, *ISOLATED, "sh", "-ec", PREPARE + script],
                env=inherited | given | {"RAY_AUTH_TOKEN": b"a secret".hex()},
                capture_output=True,
                text=True,
                timeout=400,
            )
        assert done.returncode == 0, done.stderr
        found = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?(.+?)"', log.read_text())
        own = {HEAD, "0.0.0.0", "::"}
        return done.stdout, {each for each in set(found) - own if not ip_address(each).is_loopback}

    return run


def test_the_watch_sees_a_call_to_an_address_outside_the_cluster(isolated):
    _, outside = isolated("""
        ip address add 192.0.2.2/32 dev lo
        $PYTHON -c 'import socket
with socket.create_server(("192.0.2.2", 0)) as own: socket.create_connection(own.getsockname())'
    """)
    assert outside == {"192.0.2.2"}


def test_a_local_cluster_keeps_to_itself(isolated):
    output, outside = isolated('$PYTHON -c "$SEARCH" local')
    assert "best 19 18\nnodes 127.0.0.1\n" in output
    assert not outside


def test_a_head_a_worker_and_a_client_keep_to_their_cluster(isolated):
    output, outside = isolated(f"""
        likethese() {{ $PYTHON -c 'from app.cli.main import main; main()' "$@"; }}
        likethese node {HEAD}:6379 --head --cores 0 --background
        likethese node {HEAD}:6379 --cores 1 --background
        $PYTHON -c "$SEARCH" {HEAD}:6379
    """)
    assert f"best 19 18\nnodes {HEAD} {HEAD}\n" in output
    assert not outside
