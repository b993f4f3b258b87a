"""The few calls of libjxl's C interface that decoding needs.

The Python bindings that tell a file's size and colours before they decode it are under the GPL,
or lack wheels, or need Python 3.12. So the library is called as it lies in one of those wheels.
"""

import ctypes
import sys
import weakref
from ctypes import Structure, byref, c_double, c_float, c_size_t, c_uint32, c_void_p
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

FINISHED, BASIC_INFO, COLOUR, FRAME, FULL_IMAGE = 0, 0x40, 0x100, 0x400, 0x1000
_NEEDS_BUFFER = 5
_OF_THE_PIXELS = 1  # Which may differ from the colours of what was encoded.
_SAMPLE_TYPES = {1: 2, 2: 3}  # By bytes.


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class BasicInfo(Structure):
    _fields_ = [
        *_fields(c_uint32, "have_container width height bits exponent_bits"),
        *_fields(c_float, "intensity_target min_nits"),
        *_fields(c_uint32, "relative_to_display linear_below uses_original_profile have_preview"),
        *_fields(c_uint32, "have_animation orientation colours extra_channels alpha_bits"),
        ("rest", c_uint32 * 35),
    ]


class ColourEncoding(Structure):
    _fields_ = [
        *_fields(c_uint32, "space white_name"),
        ("white", c_double * 2),
        ("primaries_name", c_uint32),
        ("primaries", c_double * 6),
        ("transfer", c_uint32),
        ("gamma", c_double),
        ("intent", c_uint32),
    ]


class FrameHeader(Structure):
    _fields_ = [
        *_fields(c_uint32, "duration timecode name_length is_last have_crop x y width height"),
        ("rest", c_uint32 * 5),
    ]


class _PixelFormat(Structure):
    _fields_ = [*_fields(c_uint32, "bands type endianness"), ("align", c_size_t)]


@cache
def _library() -> ctypes.CDLL:
    # On Windows, imagecodecs does not export it.
    holder = "pylibjxl._pylibjxl" if sys.platform == "win32" else "imagecodecs._jpegxl"
    library = ctypes.CDLL(import_module(holder).__file__)
    library.JxlDecoderCreate.restype = c_void_p
    return library


class Decoder:
    """Goes through a file once, stopping at each of `events`. Raises OSError on damage."""

    def __init__(self, data: bytes, events: int, *, layers: bool = False) -> None:
        self._data = data  # libjxl keeps only a pointer.
        self._handle = c_void_p(_library().JxlDecoderCreate(None))
        if not self._handle:
            raise MemoryError
        weakref.finalize(self, _library().JxlDecoderDestroy, self._handle).atexit = False
        self._call("SubscribeEvents", events)
        self._call("SetCoalescing", not layers)
        self._call("SetUnpremultiplyAlpha", True)
        self._call("SetInput", data, c_size_t(len(data)))

    def advance(self, *expected: int) -> int:
        event: int = _library().JxlDecoderProcessInput(self._handle)
        if event not in expected:
            raise OSError("the JPEG XL data is cut short or damaged")
        return event

    def basic_info(self) -> BasicInfo:
        self._call("GetBasicInfo", byref(info := BasicInfo()))
        return info

    def frame_header(self) -> FrameHeader:
        self._call("GetFrameHeader", byref(header := FrameHeader()))
        return header

    def colour(self) -> ColourEncoding | bytes:
        """An ICC profile where numbers cannot describe it."""
        encoding, size = ColourEncoding(), c_size_t()
        try:
            self._call("GetColorAsEncodedProfile", _OF_THE_PIXELS, byref(encoding))
        except OSError:
            self._call("GetICCProfileSize", _OF_THE_PIXELS, byref(size))
            profile = ctypes.create_string_buffer(size.value)
            self._call("GetColorAsICCProfile", _OF_THE_PIXELS, profile, size)
            return profile.raw
        return encoding

    def next_frame(self, shape: tuple[int, int, int], dtype: type) -> NDArray[Any]:
        """Upright, as `[height, width, bands]`. Needs FULL_IMAGE as the only event."""
        self.advance(_NEEDS_BUFFER)
        samples: NDArray[Any] = np.empty(shape, dtype)
        layout = _PixelFormat(shape[2], _SAMPLE_TYPES[samples.itemsize])
        buffer = c_void_p(samples.ctypes.data), c_size_t(samples.nbytes)
        self._call("SetImageOutBuffer", byref(layout), *buffer)
        self._samples = samples  # After an error, libjxl still points at them.
        self.advance(FULL_IMAGE)
        return samples

    def _call(self, name: str, *arguments: Any) -> None:
        if getattr(_library(), f"JxlDecoder{name}")(self._handle, *arguments):
            raise OSError(f"libjxl failed in {name}")
