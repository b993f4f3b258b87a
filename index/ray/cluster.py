"""Joining a Ray cluster, or starting one in this machine, with safe settings."""

import logging
import os
import secrets
import threading
from concurrent.futures import Future
from typing import Any
from unittest.mock import patch

from index.interface import IndexUnavailableError

_OBJECT_STORE_BYTES = 2**30  # Only queries, replies and pictures on their way pass through it.
_connecting = threading.Lock()


def connect(address: str) -> str:
    """Join the cluster at the address, or start one for "local"; the address that others can join.

    Ray reads its settings from the environment, some as it is imported, so call this first.
    """
    with _connecting:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # It would start a cluster without these.
        os.environ["RAY_AUTH_MODE"] = "token"
        os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"  # It takes SIGTERM from the server.
        if address == "local":
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        if address == "local" or address.startswith(("127.", "localhost:")):
            # Despite its name, this is what keeps Ray from swapping loopback for a public address.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        try:
            import ray
        except ImportError as error:
            raise IndexUnavailableError("Ray is not installed: add the `cluster` extra") from error

        if not ray.is_initialized():
            started: Future[None] = Future()
            threading.Thread(target=_host, args=(address, started), name="ray", daemon=True).start()
            if failure := started.exception():
                cause = str(failure).strip().partition("\n")[0]
                raise IndexUnavailableError(f"cannot join Ray at {address}: {cause}") from failure
        return str(ray.get_runtime_context().gcs_address)


def _host(address: str, started: Future[None]) -> None:
    """Ray's processes end with the thread that starts them, so this one lasts as long as we do."""
    import ray

    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        options |= {
            "include_dashboard": False,
            "object_store_memory": _OBJECT_STORE_BYTES,
            "_node_ip_address": "127.0.0.1",
        }
    try:
        # With the dashboard and statistics off, this process would still ask cloud metadata
        # services where it runs and report that statistics are off. No setting leaves it out.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(address, **options)
    except BaseException as error:
        started.set_exception(error)
    else:
        started.set_result(None)
        threading.Event().wait()
