"""The files of a set of labels: one file, a folder, or a zip."""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from app.annotations.annotated import as_posix
from app.pictures.originals import file_hash
from core.errors import InputError
from core.folders import SUFFIXES, display_name
from core.text import open_text

LABEL_SUFFIXES = (
    ".json",
    ".jsonl",
    ".xml",
    ".txt",
    ".csv",
    ".tsv",
    ".yaml",
    ".yml",
    ".names",
    ".labels",
)
PICTURE_SUFFIXES = tuple(chain(*SUFFIXES.values()))


@dataclass
class Source:
    """Names are relative to `root`, and have forward slashes."""

    root: str
    """Where it lies for the person who has it, if that is known."""
    files: dict[str, Path] = field(default_factory=dict)
    """Those that may hold labels."""
    pictures: dict[str, Callable[[], str]] = field(default_factory=dict)
    """Each gives its SHA-256."""
    on_disk: Path | None = None
    """The root, unless it was unpacked. Files around it may then be looked at."""
    is_one_file: bool = False

    def named(self, *suffixes: str) -> dict[str, Path]:
        return {n: path for n, path in sorted(self.files.items()) if n.lower().endswith(suffixes)}


@contextmanager
def open_source(path: Path, *, most_bytes: int | None = None) -> Iterator[Source]:
    """An upload has `most_bytes`, and nothing beside it belongs to it."""
    path = path.resolve()
    if path.is_file() and zipfile.is_zipfile(path) and path.suffix.lower() != ".xlsx":
        try:
            with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
                yield _unpacked(archive, Path(folder), most_bytes)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(f"{path.name} cannot be unpacked: {error}") from error
    elif most_bytes is not None:
        yield Source("", {as_posix(path.name): path}, is_one_file=True)
    elif path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
        yield _folder(path if path.is_dir() else path.parent)
    else:
        files = {_name(path.name): path}
        yield Source(_name(path.parent), files, on_disk=path.parent, is_one_file=True)


def glance(path: Path) -> str:
    """Its text, as far as it is any. A file that turns out to hold labels is then read strictly."""
    with open_text(path) as file:
        return file.read()


def hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_hash(file)


def _name(path: str | Path) -> str:
    return as_posix(display_name(path))


def _is_hidden(name: str) -> bool:
    return any(re.match(r"\.[^.]|__MACOSX$", part) for part in name.split("/"))


def _folder(root: Path) -> Source:
    source, entered = Source(_name(root), on_disk=root), set[str]()
    for folder, inner, names in os.walk(root, onerror=_refuse, followlinks=True):
        entered.add(os.path.realpath(folder))
        inner[:] = [
            each
            for each in sorted(inner)
            if not _is_hidden(each) and os.path.realpath(Path(folder, each)) not in entered
        ]
        for path in (Path(folder, each) for each in names if not _is_hidden(each)):
            if path.suffix.lower() in LABEL_SUFFIXES and path.is_file():
                source.files[_name(path.relative_to(root))] = path
            elif path.suffix.lower() in PICTURE_SUFFIXES and path.is_file():
                source.pictures[_name(path.relative_to(root))] = partial(hash_of, path)
    return source


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}")


def _unpacked(archive: zipfile.ZipFile, folder: Path, most_bytes: int | None) -> Source:
    """The client sends pictures empty, with their hashes as comments. The zip's is the root."""
    entries = archive.infolist()
    if most_bytes is not None and sum(each.file_size for each in entries) > most_bytes:
        raise InputError(f"Unpacked, the zip is larger than {most_bytes:,} bytes.")
    if any(each.flag_bits & 1 for each in entries):
        raise InputError("The zip has a password. Unpack it first.")

    def hashed(entry: zipfile.ZipInfo) -> str:
        if not entry.file_size:
            return entry.comment.decode(errors="replace")
        with archive.open(entry) as file:
            return file_hash(cast(BinaryIO, file))

    source = Source(as_posix(archive.comment.decode(errors="replace")))
    for entry in entries:
        name = as_posix(entry.filename)
        suffix = "" if _is_hidden(name) or entry.is_dir() else PurePosixPath(name).suffix.lower()
        if suffix in LABEL_SUFFIXES:
            try:
                source.files[name] = Path(archive.extract(entry, folder))
            except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
                raise InputError(f"In the zip, {name} is both a file and a folder.") from error
        elif suffix in PICTURE_SUFFIXES:
            source.pictures[name] = partial(hashed, entry)
    return source
