"""A video's stored thumbnail: its cover as a JPEG, then a zip of every sampled frame's.

One file, so that it is stored, copied and removed like a still's. An entry is named by its
milliseconds, and the cover's comes first.
"""

import io
import zipfile
from collections.abc import Sequence
from typing import BinaryIO

from app.codes.encoding import THUMBNAIL_SIDE
from core.decoding import thumbnail
from core.decoding.video import Frame

DAMAGE = (zipfile.BadZipFile, ValueError, EOFError, OSError, RuntimeError)
"""What reading a damaged one can raise."""


def make_filmstrip(frames: Sequence[Frame]) -> bytes:
    small = {round(1000 * each.time): thumbnail(each.image, THUMBNAIL_SIDE) for each in frames}
    file = io.BytesIO()
    file.write(next(iter(small.values())))
    with zipfile.ZipFile(file, "w") as archive:
        for milliseconds, jpeg in small.items():
            archive.writestr(zipfile.ZipInfo(f"{milliseconds}.jpg"), jpeg)
    return file.getvalue()


class Filmstrip:
    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        self._names = {int(name[:-4]) / 1000: name for name in self._archive.namelist()}
        self.times = list(self._names)
        if not self.times:
            raise ValueError("no frames")

    def frame(self, time: float) -> Frame:
        """At one of `times`."""
        return Frame(time, self._archive.read(self._names[time]))
