"""What routes are handed. These are `async` so that they cost no thread."""

from typing import Annotated

from fastapi import Depends, Request

from app.api.metrics import Metrics
from app.collection.collection import Collection
from app.keys import Caller
from app.runtime import Runtime


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def _collection(request: Request) -> Collection:
    collection: Collection = request.state.collection
    return collection


async def _metrics(request: Request) -> Metrics:
    metrics: Metrics = request.app.state.metrics
    return metrics


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheRuntime = Annotated[Runtime, Depends(_runtime)]
TheCollection = Annotated[Collection, Depends(_collection)]
TheMetrics = Annotated[Metrics, Depends(_metrics)]
TheCaller = Annotated[Caller, Depends(_caller)]
