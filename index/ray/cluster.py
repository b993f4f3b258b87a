"""Starting and joining Ray clusters, with authentication and without a word to anyone else.

Left to itself, Ray reaches outside in three ways:
- The head's API server asks cloud metadata services where it runs, and reports to Ray's makers,
  even with the dashboard and usage statistics off. No setting leaves that process out.
- A node that finds a device like a TPU asks Google's metadata service about it.
- Its processes learn their own address by connecting a socket to a public name server.
"""

import json
import logging
import os
import secrets
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

from index.interface import IndexUnavailableError

_OBJECT_STORE_BYTES = 2**30  # Only queries, replies and pictures on their way pass through it.
_NO_TPUS = {"TPU": 0}
# Ray reads these from the environment, some as it is imported.
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # It would start a cluster without these.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # It takes SIGTERM from the server.
    # Despite its name, this stops the search for a public address. Nodes are told their own.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_connecting = threading.Lock()


def connect(address: str) -> str:
    """Join the cluster at the address, or start one for "local"; the address that others can join.

    Call this before anything imports Ray.
    """
    with _connecting:
        if address == "local":
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        ray = _import_ray()
        if not ray.is_initialized():
            started: Future[None] = Future()
            threading.Thread(target=_host, args=(address, started), name="ray", daemon=True).start()
            if failure := started.exception():
                raise _failed(f"cannot join Ray at {address}", failure) from failure
        return str(ray.get_runtime_context().gcs_address)


def start_node(host: str, port: int, *, head: bool, options: Sequence[str]) -> None:
    """Run `ray start` with further options, as the head at this address or as one of its nodes."""
    ray = _import_ray()
    from ray.scripts.scripts import start

    try:
        with socket.socket(type=socket.SOCK_DGRAM) as route:
            route.connect((host, port))  # It sends nothing, but chooses our end of the route.
            own = str((route.getpeername() if head else route.getsockname())[0])
        if head:
            role = ["--head", f"--port={port}", "--include-dashboard=false"]
        else:
            role = [f"--address={host}:{port}"]
        fixed = [f"--node-ip-address={own}", f"--resources={json.dumps(_NO_TPUS)}"]
        memory = f"--object-store-memory={_OBJECT_STORE_BYTES}"
        with (
            _without_api_server(),
            # Only this process needs to believe in other machines, and it is told its address.
            patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", True),
            patch.object(ray._private.services, "node_ip_address_from_perspective", lambda _: own),
        ):
            start.main([memory, *options, *role, *fixed], standalone_mode=False)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise _failed(f"cannot start a node of the cluster at {host}:{port}", error) from error


def _import_ray() -> Any:
    os.environ.update(_SETTINGS)
    try:
        import ray
    except ImportError as error:
        raise IndexUnavailableError("Ray is not installed: add the `cluster` extra") from error
    return ray


def _without_api_server() -> AbstractContextManager[object]:
    return patch("ray._private.node.Node.start_api_server")


def _failed(what: str, error: BaseException) -> IndexUnavailableError:
    cause = str(error).strip().partition("\n")[0]
    return IndexUnavailableError(f"{what}: {cause}")


def _host(address: str, started: Future[None]) -> None:
    """Ray's processes end with the thread that starts them, so this one lasts as long as we do."""
    import ray

    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        options |= {
            "include_dashboard": False,
            "object_store_memory": _OBJECT_STORE_BYTES,
            "resources": _NO_TPUS,
            "_node_ip_address": "127.0.0.1",
        }
    try:
        with _without_api_server():
            ray.init(address, **options)
    except BaseException as error:
        started.set_exception(error)
    else:
        started.set_result(None)
        threading.Event().wait()
