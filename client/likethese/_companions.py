"""Which files the server must get together: a picture, its sidecars, its RAW and its clip.

The server decides what belongs to what. To send too many together does no harm.
"""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from likethese.arguments import Upload

_MOST_TOGETHER = 64
_MOST_AHEAD = 100_000
_SHORTEST_CUT = 40  # Google Takeout cuts the names of its sidecars short.
_NUMBER = re.compile(r"\(\d+\)")
_SUFFIXES = re.compile(r"(\.([a-z]|3g)[\w~-]*|\.)*$")
# The clip or the RAW in Apple Photos, and the clip from iCloud.
_ROLE = re.compile(r"((?<=-[0-9a-f]{12})_[34]|_hevc)$")
_WORDS = re.compile(r"(-([^\W\d_]| )*)+$")  # Such as "-edited", in any language.

Key = tuple[str, str, str]
"""A folder, a stem and Takeout's number."""


class Named(NamedTuple):
    place: int
    """Among all that were given."""
    upload: Upload
    name: str
    folder: str
    """Empty unless it is a path."""


def is_sidecar(name: str) -> bool:
    return name.lower().endswith((".xmp", ".json"))


def runs(files: Iterable[Named]) -> Iterator[list[Named]]:
    """Of a generator: neighbours with one stem, or from a folder that holds sidecars."""
    run: list[Named] = []
    has_sidecars = lru_cache(1)(_has_sidecars)
    for file in files:
        last = run[-1] if run else file
        is_beside = file.folder == last.folder and has_sidecars(file.folder)
        is_alike = _stem(file) == _stem(last) and file.name != last.name
        if len(run) == _MOST_AHEAD or not (is_beside or is_alike):
            yield run
            run = []
        run.append(file)
    yield run


def groups(files: Sequence[Named]) -> list[list[Named]]:
    """In the order of their first members."""
    found: list[list[Named]] = []
    latest: dict[Key, list[Named]] = {}
    records: set[str] = set()
    for file, key in zip(files, _keys(files), strict=True):
        group, record = latest.get(key, []), file.upload.external_id
        # Namesakes, such as unnamed bytes, are apart. Of one record, the last must come last.
        is_again = any(each.name == file.name for each in group) or (
            record is not None and str(record) in records
        )
        if is_again or not 0 < len(group) < _MOST_TOGETHER:
            found.append(group := [])
        latest[key] = group
        group.append(file)
        if record is not None:
            records.add(str(record))
    return found


def _keys(files: Sequence[Named]) -> list[Key]:
    takeout = {_as_in_takeout(file) for file in files if file.name.lower().endswith(".json")}

    def shared(file: Named) -> Key | None:
        key = folder, start, _ = _as_in_takeout(file)
        uncounted = [(folder, start, "")] * (len(file.name) > _SHORTEST_CUT)  # It was cut off.
        return next((each for each in (key, *uncounted) if each in takeout), None)

    loose = [shared(file) if takeout else None for file in files]
    sizes = Counter(loose)
    return [
        key if key and sizes[key] <= _MOST_TOGETHER else _stem(file)
        for file, key in zip(files, loose, strict=True)
    ]


def _stem(file: Named, length: int | None = None) -> Key:
    within, _, name = unicodedata.normalize("NFC", file.name).lower().rpartition("/")
    stem = _ROLE.sub("", _SUFFIXES.sub("", _NUMBER.sub("", name)[:length]))
    return f"{file.folder}\0{within}", stem, "".join(_NUMBER.findall(name)[-1:])


def _as_in_takeout(file: Named) -> Key:
    folder, stem, number = _stem(file, _SHORTEST_CUT)
    return folder, _WORDS.sub("", stem), number


def _has_sidecars(folder: str) -> bool:
    with suppress(OSError):
        return any(map(is_sidecar, os.listdir(folder)))  # noqa: PTH208 ("" must be no folder)
    return False
