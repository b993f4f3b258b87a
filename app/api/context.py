"""What routes are handed. These are `async` so that they cost no thread."""

from typing import Annotated

from fastapi import Depends, Request

from app.api.metrics import Metrics
from app.keys import Caller
from app.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _metrics(request: Request) -> Metrics:
    metrics: Metrics = request.app.state.metrics
    return metrics


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheService = Annotated[Service, Depends(_service)]
TheMetrics = Annotated[Metrics, Depends(_metrics)]
TheCaller = Annotated[Caller, Depends(_caller)]
