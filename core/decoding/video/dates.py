"""When a video was taken."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from core.decoding.exif import moment

_OFFSET = re.compile(r"([+-])([01]\d):?([0-5]\d)")
_UNSET_UNTIL = 1970  # A clock that was never set counts from 1904 or 1970.


def taken_at(tags: Mapping[str, str]) -> datetime | None:
    """The camera's clock. Where a phone wrote only UTC, that has to do."""
    created = _moment(tags.get("creation_time"))
    if created and (zone := _OFFSET.fullmatch(tags.get("com.samsung.android.utc_offset", ""))):
        sign, hours, minutes = zone.groups()
        with suppress(OverflowError):
            created += timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    stated = _moment(tags.get("date_recorded")) or _moment(tags.get("date"))
    if stated and created and stated == datetime(*stated.timetuple()[:3]):
        stated = None  # Only a day.
    return _moment(tags.get("com.apple.quicktime.creationdate")) or stated or created


def _moment(text: str | None) -> datetime | None:
    found = moment(text or "")
    return found if found and found.year > _UNSET_UNTIL else None
