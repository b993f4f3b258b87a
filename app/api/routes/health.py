"""For probes and monitors, which may add any query string."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.api import downloads
from app.api.context import TheMetrics, TheRuntime
from app.api.routing import MONITOR, OPEN, Routes
from app.api.schemas import Health
from app.errors import UnavailableError
from app.storage.failures import explained

route = Routes("service", strict=False)


@route("GET /healthz", OPEN, of_server=True)
async def alive() -> Health:
    return Health()


@route("GET /readyz", OPEN, of_server=True)
def ready(runtime: TheRuntime) -> Health:
    """200 once the models, the kernel and the index are warm; 503 until then, and whenever the
    database or a shard is missing."""
    if not runtime.ready.is_set():
        raise UnavailableError("The server is still loading its model and index.")
    try:
        runtime.collections.default.current.require_available()
    except Exception as error:
        if explained(error) is None:
            raise
        # The cause names hosts, and this call needs no key.
        raise UnavailableError("The database or a shard is missing.") from error
    return Health()


@route("GET /metrics", MONITOR, of_server=True, **downloads.documented("text/plain"))
def get_metrics(runtime: TheRuntime, metrics: TheMetrics) -> Response:
    """In Prometheus's text format."""
    runtime.collections.default.current.view()
    views = (collection.current.loaded for collection in runtime.collections.open_ones())
    images = sum(view.size for view in views if view)
    return Response(metrics.render(images), media_type=CONTENT_TYPE_PLAIN_0_0_4)
