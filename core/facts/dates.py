"""Dates as metadata and names write them. Any zone is dropped, which leaves the camera's clock."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime

_MOMENT = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)(?:\D(\d\d):(\d\d)(?::(\d\d))?)?")
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:[-:](\d\d))?")
_DAY = r"(?P<year>19[3-9]\d|20\d\d)(?P<mark>[-_. ]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
_TIME = (
    r"(?:[-_T ]|[-_, ]+[a-zà-ü]{1,5}(?: las?)?[-_ ]| - |, )?"  # "at", "um", "à", "a las"
    r"(?P<hour>\d\d|\d(?=[.:]))[-_.:h ]?(?P<minute>\d\d)[-_.:m ]?(?P<second>\d\d)(?:\d{3})?(?!\d)"
    r"(?:\s?(?P<half>[ap]m)(?![a-z]))?"
)
_DATED = re.compile(rf"(?<!\d){_DAY}(?:{_TIME}|(?!\d))", re.IGNORECASE)
# Digits that run together are a date only after one of these, or with a time of day.
_DEVICE = re.compile(
    r"(?:^|[^a-z])(?:img|vid|pxl|mvimg|pano|burst|wp|win|dji|photo|video|signal|scan"
    r"|screen[-_ ]?(?:shot|recording|record)s?)[-_ ]?$",
    re.IGNORECASE,
)
_CATALOGUE = re.compile(
    r"(?:^|[^a-z])(?:sku|item|product|part|order|invoice|ref|art|article|model|serial|isbn|ean|upc"
    r"|id|no|nr|pn|sn)[-_ .#]*$",
    re.IGNORECASE,
)
_MILLISECONDS = re.compile(r"(?:FB_IMG_|mmexport|wx_camera_)(1\d{9})\d{3}(?!\d)")
_TELEGRAM = re.compile(r"_\d+@(\d\d)-(\d\d)-(\d{4})")
_EPOCH = datetime(1970, 1, 1)
_GPS_START = 1980


def moment(text: str) -> datetime | None:
    """A day, with or without a time. A camera whose clock was never set writes zeros."""
    if match := _MOMENT.search(text):
        year, month, day, hour, minute, second = map(int, match.groups("0"))
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second)
    return None


def stated_date(text: str) -> datetime | None:
    """As EXIF, XMP or e-mail write it. An old print may have only its year."""
    with suppress(ValueError, OverflowError):
        if partial := _YEAR_OR_MONTH.fullmatch(text):
            return datetime(int(partial[1]), int(partial[2] or 1), 1)
        if text[:4].isdigit():
            return moment(text)
        return parsedate_to_datetime(text).replace(tzinfo=None)
    return None


def gps_date(text: str) -> datetime | None:
    """A receiver without a fix gives the day on which its own or the system's clock starts."""
    found = moment(text)
    return found if found and _GPS_START < found.year <= datetime.now().year + 1 else None


def from_timestamp(seconds: object) -> datetime | None:
    """In UTC. Zero stands for none."""
    with suppress(ValueError, OverflowError):
        if count := int(float(str(seconds))):
            return _EPOCH + timedelta(seconds=count)
    return None


def date_in_name(path: str) -> datetime | None:
    """Only where the file's own name plainly holds one."""
    name = path.rpartition("/")[2]
    if counted := _MILLISECONDS.match(name):
        return from_timestamp(counted[1])
    name = _TELEGRAM.sub(r"_\3-\2-\1", name)
    for match in _DATED.finditer(name):
        if _is_plain(match, name[: match.start()], name[match.end() :]):
            with suppress(ValueError):
                found = _moment_of(match)
                if found <= datetime.now() + timedelta(days=2):
                    return found
    return None


def _is_plain(match: re.Match[str], before: str, after: str) -> bool:
    if _DEVICE.search(before):
        return True
    if _CATALOGUE.search(before) or re.search(r"(?:[a-zA-Z]|\d[-.])$", before):
        return False
    if match["hour"]:
        return not (match[0].isdigit() and before)
    return bool(match["mark"]) and not re.match(r"[a-zA-Z]|[-.]\d{5}", after)


def _moment_of(match: re.Match[str]) -> datetime:
    parts = ("year", "month", "day", "hour", "minute", "second")
    year, month, day, hour, minute, second = (int(match[part] or 0) for part in parts)
    if half := match["half"]:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    if match["mark"] and not (hour < 24 and minute < 60 and second < 60):
        return datetime(year, month, day)  # What follows the day is a counter.
    return datetime(year, month, day, hour, minute, second)
