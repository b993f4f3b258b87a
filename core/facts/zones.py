"""The time on the camera's clock, where a file gives only UTC."""

from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from core.facts.values import Place

WIDEST_ZONE = timedelta(hours=14)

# A video is named when it starts, and stamped when it ends.
_LONGEST_RECORDING = timedelta(minutes=45)
_SLACK = timedelta(minutes=5)


def local_time(utc: datetime, place: Place | None, named: datetime | None = None) -> datetime:
    """By the date in the file's name if that is the same moment, or else by the place's zone."""
    if named is None:
        return utc + _offset(utc, place)
    if named.time() == time.min:  # Only a day.
        local = utc + _offset(utc, place)
        is_that_day = -WIDEST_ZONE <= utc - named <= timedelta(days=1) + WIDEST_ZONE
        return named if is_that_day and local.date() != named.date() else local
    if -_SLACK <= utc - named <= _LONGEST_RECORDING:  # Pixel phones name their files in UTC.
        return named + _offset(utc, place)
    return named if abs(utc - named) <= WIDEST_ZONE else utc + _offset(utc, place)


def _offset(utc: datetime, place: Place | None) -> timedelta:
    if place:
        from tzfpy import get_tz  # Its map takes some 40 MB.

        with suppress(ZoneInfoNotFoundError, ValueError, OverflowError):
            zone = ZoneInfo(get_tz(place[1], place[0]))
            return utc.replace(tzinfo=UTC).astimezone(zone).utcoffset() or timedelta()
    return timedelta()
