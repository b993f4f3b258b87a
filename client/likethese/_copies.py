"""Making sure that an empty list of leaks means that there are none."""

import time
import warnings

from likethese._http import Http
from likethese.arguments import Filter
from likethese.errors import Error

_PAUSE_SECONDS, _PATIENCE_SECONDS = 0.25, 120


def wait_until_compared(http: Http, filter: Filter | None, against: Filter | None) -> None:
    waiting, since = None, 0.0
    while now := http.get("duplicates", limit=1)["waiting"]:
        if now != waiting:
            waiting, since = now, time.monotonic()
        elif time.monotonic() > since + _PATIENCE_SECONDS:
            raise Error(f"The server has yet to compare {now:,} pictures, and is not getting on.")
        time.sleep(_PAUSE_SECONDS)
    page = http.get("duplicates", filter=filter, against=against, limit=1)
    if page["sides"] and not all(page["sides"]):
        warnings.warn("One side has no picture, so there is nothing to compare.", stacklevel=3)
    if imported := page["without_pixels"]:
        warnings.warn(f"{imported:,} imported vectors have no pixels to compare.", stacklevel=3)
