"""What a video's container says of it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import BinaryIO

from core.decoding.video.containers import TS
from core.decoding.video.track import Track, open_track
from core.errors import InputError
from core.facts.dates import moment
from core.facts.values import (
    Facts,
    camera_of,
    caption_of,
    keywords_of,
    place_of,
    rating_of,
    windows_text,
)

_ISO_6709 = re.compile(r"([+-]\d+\.?\d*)([+-]\d+\.?\d*)")
_APPLE = "com.apple.quicktime."
_OFFSET = re.compile(r"([+-])([01]\d):?([0-5]\d)")
_AVCHD_CLOCK = re.compile(rb"MDPM.(?:.{5}){0,24}?\x18.(...)\x19(....)", re.DOTALL)
_UNSET_UNTIL = 1970  # A clock that was never set counts from 1904 or 1970.


def read_video_tags(file: BinaryIO) -> Facts:
    try:
        with open_track(file, lambda: None) as track:
            tags, clock = track.tags, _camcorder_time(track)
    except InputError:
        return Facts()

    def tag(*names: str) -> str:
        spellings = (prefix + name for name in names for prefix in (_APPLE, "", "com.android."))
        return next((tags[each] for each in spellings if tags.get(each)), "")

    utc = _moment(tags.get("creation_time"))
    place = _ISO_6709.match(tag("location.iso6709", "location"))
    return Facts(
        keywords=keywords_of(re.split("[,;]", tag("keywords"))),
        caption=caption_of(tag("description")),
        title=caption_of(tag("title"), tag("comment")),
        rating=rating_of(tag("rating.user")),
        place=place_of(*place.groups()) if place else None,
        camera=camera_of(tag("make", "manufacturer"), tag("model")),
        # GoPro, which alone writes its firmware, stamps the time on its own clock.
        taken_at=clock or _camera_time(tags, utc) or (utc if "firmware" in tags else None),
        utc_at=utc,
    )


def read_windows_box(box: bytes) -> Facts:
    """What Explorer adds to an MP4."""

    def values(name: bytes) -> Iterator[bytes]:
        """After a name comes their number, and before each its size and its type."""
        rest, at = box.partition(name)[2], 4
        for _ in range(min(int.from_bytes(rest[:4]), len(rest) // 6)):
            size = max(6, int.from_bytes(rest[at : at + 4]))
            yield rest[at + 6 : at + size]
            at += size

    percent = int.from_bytes(next(values(b"WM/SharedUserRating"), b"")[:8], "little")
    keywords = keywords_of(map(windows_text, values(b"WM/Category")))
    return Facts(keywords, rating=rating_of(None, percent))


def _camera_time(tags: Mapping[str, str], created: datetime | None) -> datetime | None:
    """Apple's date, else a recording date with a time, else `created` by Samsung's offset."""
    shifted = None
    if created and (zone := _OFFSET.fullmatch(tags.get("com.samsung.android.utc_offset", ""))):
        sign, hours, minutes = zone.groups()
        with suppress(OverflowError):
            shifted = created + timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    stated = _moment(tags.get("date_recorded")) or _moment(tags.get("date"))
    if stated and created and stated == datetime(*stated.timetuple()[:3]):
        stated = None  # Only a day.
    return _moment(tags.get("com.apple.quicktime.creationdate")) or stated or shifted


def _camcorder_time(track: Track) -> datetime | None:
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
