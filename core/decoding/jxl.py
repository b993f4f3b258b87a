"""JPEG XL as a format of Pillow's. Its pixels come upright, whatever an Exif box says."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from core.decoding import libjxl
from core.decoding.colour_spaces import BT709, LINEAR, WHITE_NITS, ColourSpace
from core.decoding.limits import check_frames, check_sample_bytes, check_size
from core.errors import InputError

_MAGIC_NUMBERS = (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n")
_POWER = 65535  # A transfer.
_ORDINARY_NITS = 255  # What files that are not HDR state as their greatest light.


class JxlImageFile(ImageFile.ImageFile):
    format = "JXL"

    def _open(self) -> None:
        assert self.fp is not None
        self._data = self.fp.read()
        events = libjxl.BASIC_INFO | libjxl.COLOUR | libjxl.FRAME
        headers = libjxl.Decoder(self._data, events, layers=True)
        headers.advance(libjxl.BASIC_INFO)
        info = headers.basic_info()
        check_size(info.width, info.height)
        check_sample_bytes(4 * info.width * info.height * info.extra_channels)
        self._size = info.width, info.height
        self._mode = ("L" if info.colours == 1 else "RGB") + "A" * bool(info.alpha_bits)
        headers.advance(libjxl.COLOUR)
        colour = headers.colour()
        self.space = None if isinstance(colour, bytes) else _space(colour, info)
        if isinstance(colour, bytes):
            if colour[16:20] == b"CMYK":
                raise InputError("JPEG XL in CMYK is not read")
            self.info["icc_profile"] = colour
        self.n_frames, self.is_whole = _count_frames(headers)
        self._frame, self._loaded, self._decoded = 0, -1, -1

    def seek(self, frame: int) -> None:
        if self._seek_check(frame):
            self._frame = frame

    def tell(self) -> int:
        return self._frame

    def load(self) -> Any:
        if self._loaded != self._frame:
            self.im = Image.frombytes(self.mode, self.size, self.samples(np.uint8).data).im
            self._loaded = self._frame
        return Image.Image.load(self)

    def samples(self, dtype: type = np.uint16) -> NDArray[Any]:
        """Of the current frame. A frame may build on those before it."""
        if not 0 <= self._decoded < self._frame:
            self._decoder, self._decoded = libjxl.Decoder(self._data, libjxl.FULL_IMAGE), -1
        while self._decoded < self._frame:
            samples = self._decoder.next_frame((self.height, self.width, len(self.mode)), dtype)
            self._decoded += 1
        if self._frame == self.n_frames - 1:
            del self._decoder  # It holds several times the picture's memory.
        return samples


def _count_frames(headers: libjxl.Decoder) -> tuple[int, bool]:
    """And whether the file is whole. A layer may be larger than the picture, so each is checked."""
    frames = layers = 0
    try:
        while headers.advance(libjxl.FRAME, libjxl.FINISHED) == libjxl.FRAME:
            layer = headers.frame_header()
            check_size(layer.width, layer.height)
            check_frames(layers := layers + 1)
            frames += bool(layer.duration or layer.is_last)
    except OSError:
        return max(1, frames), False
    return frames, True


def _space(colour: libjxl.ColourEncoding, info: libjxl.BasicInfo) -> ColourSpace:
    space = ColourSpace.of(BT709, colour.transfer)
    if info.colours == 3:
        space = replace(space, primaries=(*colour.white, *colour.primaries))
    if colour.transfer == _POWER:
        return replace(space, gamma=1 / colour.gamma)
    if colour.transfer == LINEAR and info.intensity_target > _ORDINARY_NITS:
        return replace(space, gain=info.intensity_target / WHITE_NITS)
    return space


def register() -> None:
    Image.register_open("JXL", JxlImageFile, lambda header: header.startswith(_MAGIC_NUMBERS))
