"""What /metrics reports to Prometheus."""

from collections.abc import Iterable
from http import HTTPMethod

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from app.ingestion.incoming import Outcome


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "likethese_requests", "Requests.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "likethese_request_seconds", "Time to answer.", ["method", "route"], registry=registry
        )
        self._uploads = Counter(
            "likethese_uploads", "Uploaded files, by outcome.", ["status"], registry=registry
        )
        self.in_progress = Gauge(
            "likethese_requests_in_progress", "Requests, with this one.", registry=registry
        )
        self._images = Gauge("likethese_images", "Images in all indexes.", registry=registry)

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        # Labels are kept for ever, so callers must not be able to invent them.
        method = method if method in HTTPMethod.__members__ else "other"
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def count_uploads(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._uploads.labels(outcome.status).inc()

    def render(self, images: int) -> bytes:
        self._images.set(images)
        return generate_latest(self._registry)
