"""Starlette's multipart parser, fitted to a thousand files. FastAPI has no way to choose one."""

from typing import Any

import starlette.requests
from starlette.formparsers import MultiPartParser

from app import limits


class _Parser(MultiPartParser):
    spool_max_size = 32 * 2**10  # Each file goes to a temporary one early.

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._usual_size = self.max_part_size
        self._larger = {"items": limits.ITEMS_BYTES}

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        # Once only, or repeating the field would multiply the limit.
        self.max_part_size = self._larger.pop(self._current_part.field_name, self._usual_size)


def install() -> None:
    starlette.requests.MultiPartParser = _Parser  # type: ignore[attr-defined]
