"""How a request is read: unknown and repeated names are refused, and a form has limits."""

import json
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, get_origin

import starlette.requests
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartParser

from app import limits
from app.api.addresses import redirect_links
from core.errors import InputError


def _refuse_repeats(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The {what} {name!r} is given {count} times, but takes one value.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        _refuse_repeats((name for name, _ in pairs), "field")
    return found


class _Parser(MultiPartParser):
    """Starlette's, fitted to a thousand files."""

    spool_max_size = 32 * 2**10  # Each file goes to a temporary one early.

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._usual_size = self.max_part_size
        self._larger = {"items": limits.ITEMS_BYTES}

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        # Once only, or repeating the field would multiply the limit.
        self.max_part_size = self._larger.pop(self._current_part.field_name, self._usual_size)


# FastAPI has no way to choose a parser.
starlette.requests.MultiPartParser = _Parser  # type: ignore[attr-defined]


class _StrictRequest(Request):
    single_fields: set[str]

    async def json(self) -> Any:
        body = await self.body()
        # Parsed, these take up to fifty times their size. Only numbers may fill a larger body.
        if len(body) > limits.JSON_BYTES and sum(map(body.count, b'[{"')) > limits.JSON_BYTES:
            raise HTTPException(413, "The JSON has too many lists, objects and texts.")
        return json.loads(body, object_pairs_hook=_object)

    async def form(self, **_: Any) -> FormData:  # type: ignore[override]
        # FastAPI's own limits allow a gigabyte of text fields.
        form = await super().form(
            max_files=limits.FILES_PER_REQUEST,
            max_fields=limits.FORM_FIELDS,
            max_part_size=limits.FORM_FIELD_BYTES,
        )
        try:
            names = (name for name, _ in form.multi_items())
            _refuse_repeats(filter(self.single_fields.__contains__, names), "field")
        except InputError:
            await form.close()
            raise
        return form


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        parameters = {each.alias for each in self.dependant.query_params}
        bodies = (each.field_info.annotation for each in self.dependant.body_params)
        single_fields = {
            name
            for body in bodies
            if isinstance(body, type) and issubclass(body, BaseModel)
            for name, field in body.model_fields.items()
            if get_origin(field.annotation) is not list
        }

        async def handle_strictly(request: Request) -> Response:
            names = [name for name, _ in request.query_params.multi_items()]
            if unknown := set(names) - parameters:
                takes = ", ".join(sorted(parameters)) or "none"
                raise InputError(
                    f"Unknown query parameter {min(unknown)!r}; this call takes {takes}."
                )
            _refuse_repeats(names, "query parameter")
            strict = _StrictRequest(request.scope, request.receive)
            strict.single_fields = single_fields
            response = await handle(strict)
            redirect_links(request, response)
            return response

        return handle_strictly
