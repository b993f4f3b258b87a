"""When a video was taken."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from core.decoding.exif import moment
from core.decoding.video.containers import TS
from core.decoding.video.track import Track

_OFFSET = re.compile(r"([+-])([01]\d):?([0-5]\d)")
_AVCHD_CLOCK = re.compile(rb"MDPM.(?:.{5}){0,24}?\x18.(...)\x19(....)", re.DOTALL)
_UNSET_UNTIL = 1970  # A clock that was never set counts from 1904 or 1970.


def taken_at(tags: Mapping[str, str]) -> datetime | None:
    """The camera's clock. Where a phone wrote only UTC, that has to do."""
    return camera_time(tags) or utc_time(tags)


def utc_time(tags: Mapping[str, str]) -> datetime | None:
    return _moment(tags.get("creation_time"))


def camera_time(tags: Mapping[str, str]) -> datetime | None:
    created, shifted = utc_time(tags), None
    if created and (zone := _OFFSET.fullmatch(tags.get("com.samsung.android.utc_offset", ""))):
        sign, hours, minutes = zone.groups()
        with suppress(OverflowError):
            shifted = created + timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    stated = _moment(tags.get("date_recorded")) or _moment(tags.get("date"))
    if stated and created and stated == datetime(*stated.timetuple()[:3]):
        stated = None  # Only a day.
    return _moment(tags.get("com.apple.quicktime.creationdate")) or stated or shifted


def camcorder_time(track: Track) -> datetime | None:
    """AVCHD keeps the camera's clock inside its key frames, as decimal digits."""
    first = next(track.packets(), None) if track.container is TS else None
    # H.264 puts a 3 after any two zeros.
    frame = bytes(first).replace(b"\0\0\3", b"\0\0") if first else b""
    if found := _AVCHD_CLOCK.search(frame):
        with suppress(ValueError):
            return datetime.strptime((found[1] + found[2]).hex(), "%Y%m%d%H%M%S")
    return None


def _moment(text: str | None) -> datetime | None:
    found = moment(text or "")
    return found if found and found.year > _UNSET_UNTIL else None
