"""What the gate hands to routes."""

from typing import Annotated, Any

from fastapi import Depends, Request

from app.api.metrics import Metrics
from app.collection.collection import Collection
from app.keys import Caller
from app.runtime import Runtime


def _from_gate(name: str) -> Any:
    async def find(request: Request) -> Any:  # `async`, so that it costs no thread.
        return getattr(request.state, name)

    return Depends(find)


TheRuntime = Annotated[Runtime, _from_gate("runtime")]
TheCollection = Annotated[Collection, _from_gate("collection")]
TheMetrics = Annotated[Metrics, _from_gate("metrics")]
TheCaller = Annotated[Caller, _from_gate("caller")]
