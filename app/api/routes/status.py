"""The state of the service, and signing in to it."""

from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy.exc import OperationalError

from app.api import downloads
from app.api.access import cookie_name
from app.api.context import TheCaller, TheMetrics, TheService
from app.api.schemas import Health, SignIn, Stats
from app.errors import UnavailableError

VERSION = version("likethese")
_SIGNED_IN_SECONDS = 30 * 24 * 3600

router = APIRouter(tags=["service"])


@router.get("/healthz")
async def alive() -> Health:
    return Health()


@router.get("/readyz")
def ready(service: TheService) -> Health:
    """200 once the models, the kernel and the index are warm; 503 until then, and whenever the
    database or a shard is missing."""
    if not service.ready.is_set():
        raise UnavailableError("The server is still loading its model and index.")
    try:
        available = service.collection.view().replica.available
    except OperationalError:
        available = False  # Its message names hosts, and this call needs no key.
    if not available:
        raise UnavailableError("The database or a shard is missing.")
    return Health()


@router.get("/metrics", **downloads.documented("text/plain"))
def get_metrics(service: TheService, metrics: TheMetrics) -> Response:
    """In Prometheus's text format."""
    images = service.collection.view().size
    return Response(metrics.render(images), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/stats")
def get_stats(service: TheService, caller: TheCaller) -> Stats:
    view = service.collection.view()
    descriptor = view.encoding.descriptor
    return Stats(
        images=view.size,
        bits=view.encoding.bits,
        features=descriptor.features if descriptor else None,
        descriptor=descriptor.method if descriptor else None,
        fingerprint=descriptor.fingerprint if descriptor else None,
        words=view.encoding.text_encoder is not None,
        indexing=service.watcher.progress(),
        access="write" if caller.can_write else "read",
        signed_in=caller.key_id is not None,
        version=VERSION,
    )


@router.post("/v1/sign-in", status_code=204, response_class=Response)
def sign_in(given: SignIn, request: Request, response: Response, service: TheService) -> None:
    """For the web page: keeps the key in a cookie that scripts cannot read."""
    service.keys.caller(given.key)
    response.set_cookie(
        cookie_name(request),
        given.key,
        _SIGNED_IN_SECONDS,
        httponly=True,
        samesite="strict",
        secure=request.headers.get("origin", "").startswith("https:"),
    )


@router.post("/v1/sign-out", status_code=204, response_class=Response)
def sign_out(request: Request, response: Response) -> None:
    response.delete_cookie(cookie_name(request))
