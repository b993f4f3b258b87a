"""Finding the pictures in a folder, with a reason for everything that is passed over."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from core.decoding.formats import FORMATS, RAW_MEDIA_TYPE, claimed_format
from core.decoding.video import containers
from core.exclusions import Exclusions


def _suffixes(names: str) -> tuple[str, ...]:
    return tuple(f".{name}" for name in names.split())


_PICTURE_SUFFIXES = {
    FORMATS[name].media_type: _suffixes(names)
    for name, names in {
        "JPEG": "jpg jpeg jpe jfif mpo",
        "PNG": "png apng",
        "WEBP": "webp",
        "GIF": "gif",
        "AVIF": "avif",
        "HEIF": "heic heif hif",
        "JXL": "jxl",
        "TIFF": "tif tiff",
        "BMP": "bmp dib",
        "JPEG2000": "jp2 j2k jpx jpf j2c",
        "PSD": "psd",
        "PPM": "pnm pbm pgm ppm",
    }.items()
} | {
    RAW_MEDIA_TYPE: _suffixes(
        "raw dng cr2 cr3 crw nef nrw arw sr2 srf orf rw2 rwl raf pef srw mrw 3fr iiq erf"
    )
}
_VIDEO_SUFFIXES = {
    containers.MP4.media_type: _suffixes("mp4 m4v 3gp 3g2"),
    containers.MOV.media_type: _suffixes("mov qt"),
    containers.MKV.media_type: _suffixes("mkv"),
    containers.WEBM.media_type: _suffixes("webm"),
    containers.AVI.media_type: _suffixes("avi"),
    containers.TS.media_type: _suffixes("mts m2ts m2t"),
    containers.PS.media_type: _suffixes("mpg mpeg mpe"),
}
SUFFIXES = _PICTURE_SUFFIXES | _VIDEO_SUFFIXES
"""What a file of each media type may be called, the usual one first."""
RAW_SUFFIXES = SUFFIXES[RAW_MEDIA_TYPE]

# A file with such a name is meant to be a picture, so it fails aloud if it is none.
_PICTURES = set(chain(*_PICTURE_SUFFIXES.values())) - {".raw"}
_VIDEOS = set(chain(*_VIDEO_SUFFIXES.values()))
# Indexed, one of these would take the place of the picture that is being saved.
_SAVING = ("~", "_original", "_exiftool_tmp", *_suffixes("bak tmp temp part partial crdownload"))
# Some sidecars, such as a video's .thm, are pictures by their content.
_SIDECARS = _suffixes("xmp json aae thm pp3 dop on1 lrv lrf")
# Never opened: closing a file drops this process's locks on it, and it may be our own database.
_DATABASES = _suffixes("sqlite sqlite-shm sqlite-wal db db-shm db-wal")
_UNREAD_VIDEOS = _suffixes("wmv flv ogv")
# These share the containers of videos.
_SOUND = _suffixes("m4a m4b m4p m4r 3ga aac mka weba")


@dataclass(frozen=True)
class Entry:
    """A file to decode, unless it was `skipped` or met an `error`; then it may be a folder."""

    path: Path
    skipped: str | None = None
    error: str | None = None


def display_name(name: str | os.PathLike[str]) -> str:
    """Valid text for any name. Bytes that are not UTF-8 become \\xNN, so names stay distinct."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def walk(
    root: Path,
    entering: Callable[[Path], None] = lambda _: None,
    *,
    videos: bool = False,
    exclude: Sequence[str] = (),
    start: Path | None = None,
) -> Iterator[Entry]:
    """Everything under `root`, by name, entering each folder once however many links lead to it.

    A `root` that is a file was asked for by name, and is never skipped for its name or content.
    `entering` hears of each folder before it is listed. Without `videos`, they are skipped.
    `exclude` holds patterns as in .gitignore, relative to `root`. With `start`, only that part of
    `root` is walked.
    """
    exclusions = Exclusions(root, exclude)
    start = start or root
    if start != root and (reason := _skip_by_place(start, root, exclusions)):
        yield Entry(start, skipped=reason)
        return
    entered: set[tuple[int, int]] = set()
    pending = [start]
    # Linked folders wait until the end, so that a picture is found under its real path.
    linked: list[Path] = []
    while pending or linked:
        path = pending.pop() if pending else linked.pop(0)
        try:
            reason = _skip_by_name(path.name) if path != root else None
            if reason := reason or exclusions.reason(path):
                yield Entry(path, skipped=reason)
                continue
            status = path.stat()
            if not stat.S_ISDIR(status.st_mode):
                yield Entry(
                    path, skipped=_skip_by_content(path, status, named=path == root, videos=videos)
                )
            elif (status.st_dev, status.st_ino) in entered:
                yield Entry(path, skipped="folder already visited")
            else:
                entered.add((status.st_dev, status.st_ino))
                entering(path)
                with os.scandir(path) as listing:
                    children = sorted(listing, key=lambda child: child.name)
                links = {child.name for child in children if _is_linked_folder(child)}
                linked += [path / name for name in sorted(links)]
                pending += [path / c.name for c in reversed(children) if c.name not in links]
        except OSError as error:
            yield Entry(path, error=f"cannot be read: {error.strerror}")


def skip_reason(
    path: Path, root: Path, *, videos: bool = False, exclude: Sequence[str] = ()
) -> str | None:
    """Why `walk(root)` would pass over `path`. One that is gone is judged by its name alone."""
    if reason := _skip_by_place(path, root, Exclusions(root, exclude)):
        return reason
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            return None
        return _skip_by_content(path, status, named=path == root, videos=videos)
    except OSError:
        return None


def _skip_by_place(path: Path, root: Path, exclusions: Exclusions) -> str | None:
    """Looks at each step from `root` down to `path`."""
    step = root
    for name in path.relative_to(root).parts:
        step /= name
        if reason := _skip_by_name(name) or exclusions.reason(step):
            return reason
    return None if path != root else exclusions.reason(root)


def _is_linked_folder(child: os.DirEntry[str]) -> bool:
    return child.is_symlink() and os.path.isdir(child)  # noqa: PTH112 (never raises)


def _skip_by_name(name: str) -> str | None:
    return "hidden" if name.startswith(".") else None


def _skip_by_content(
    path: Path, status: os.stat_result, *, named: bool, videos: bool
) -> str | None:
    if not stat.S_ISREG(status.st_mode):
        return "not a regular file"
    suffix = path.suffix.lower()
    if suffix in _SIDECARS and not named:
        return "sidecar"
    if suffix in _DATABASES and not named:
        return "not a picture"
    if path.name.lower().endswith(_SAVING) and not named:
        return "temporary or backup file"
    if named or suffix in _PICTURES:
        return None
    with path.open("rb") as file:
        header = file.read(containers.SIGNATURE_BYTES)
    if _is_picture(header):
        return None
    is_named_so = suffix in _VIDEOS and (suffix != ".mts" or b"\0" in header)  # Not TypeScript.
    if is_named_so or (suffix not in _SOUND and containers.claimed_container(header)):
        return None if videos else "video"
    return "video in another format" if suffix in _UNREAD_VIDEOS else "not a picture"


def _is_picture(header: bytes) -> bool:
    kind = claimed_format(header)
    # Two letters are all the signature that these have, and a text can start with them.
    if kind == "BMP":
        return b"\0" in header
    if kind == "PPM":
        return header[2:].lstrip()[:1] in b"#0123456789" and header[2:3].isspace()
    return kind is not None
