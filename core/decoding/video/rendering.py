"""From a decoded frame to upright sRGB with square pixels."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.decoding.exif import SIDEWAYS, UPRIGHT
from core.decoding.limits import check_video_size
from core.decoding.video.scenes import SKETCH_SIDE, Sketch

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

Light = NDArray[np.float32]

# The signs of a, b, c and d in a display matrix -> the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_MOST_STRETCH = 8

# The numbers of ITU-T H.273.
_UNSPECIFIED, _PQ, _HLG = 2, 16, 18
_BT2020, _DISPLAY_P3 = 9, 12
_PLAIN_MATRICES = (0, 1, 4, 5, 6, 7, 9)  # Those that FFmpeg's scaler takes.
_TO_SRGB = {
    _BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    _DISPLAY_P3: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000  # ITU-R BT.2408.
_KNEE = 0.6  # Of white. Brighter light is squeezed into what is left above it.
_LEVELS = 2**16
_STRIP_PIXELS = 2**20


@dataclass(frozen=True)
class Renderer:
    orientation: int
    stretch: float  # A pixel's width over its height.

    @classmethod
    def of(cls, stream: "VideoStream", frame: "VideoFrame") -> "Renderer":
        stretch = float(stream.sample_aspect_ratio or 1)
        if not 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH:
            stretch = 1
        orientation = 1
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
            a, b, c, d = np.sign(turn) * (np.abs(turn) > np.abs(turn).max() / 4)
            orientation = _ORIENTATIONS.get((a, b, c, d), 1)
        return cls(orientation, stretch)

    def size(self, frame: "VideoFrame") -> tuple[int, int]:
        """As a player shows it."""
        width, height = self._stretched(frame)
        return (height, width) if self.orientation in SIDEWAYS else (width, height)

    def image(self, frame: "VideoFrame", scale: float) -> Image.Image:
        """At `scale` of its size, if that is less."""
        width, height = (max(1, round(side * min(1, scale))) for side in self._stretched(frame))
        is_hdr = frame.color_trc in (_PQ, _HLG)
        primaries = frame.color_primaries
        if is_hdr and primaries == _UNSPECIFIED:
            primaries = _BT2020
        if is_hdr or primaries in _TO_SRGB:
            signal = _rgb(frame, width, height, "rgb48le", "BICUBIC")
            strips = np.array_split(signal, 1 + width * height // _STRIP_PIXELS)
            pixels = np.concatenate([_srgb(each, frame.color_trc, primaries) for each in strips])
        else:
            pixels = _rgb(frame, width, height, "rgb24", "BICUBIC")
        image = Image.fromarray(pixels)
        return image.transpose(UPRIGHT[self.orientation]) if self.orientation > 1 else image

    def _stretched(self, frame: "VideoFrame") -> tuple[int, int]:
        width = round(frame.width * max(1, self.stretch))
        height = round(frame.height / min(1, self.stretch))
        check_video_size(width, height)
        return width, height


def sketch(frame: "VideoFrame") -> Sketch:
    return _rgb(frame, SKETCH_SIDE, SKETCH_SIDE, "rgb24", "AREA").astype(np.uint8)


def _rgb(
    frame: "VideoFrame", width: int, height: int, layout: str, filter_name: str
) -> NDArray[np.unsignedinteger]:
    from av.video.reformatter import Interpolation

    matrix = None
    if frame.colorspace not in _PLAIN_MATRICES:
        # As players guess.
        is_hd = min(frame.width, frame.height) >= 720 and not frame.format.name.startswith("yuvj")
        matrix = "BT2020" if frame.color_trc in (_PQ, _HLG) else "ITU709" if is_hd else "ITU601"
    method = Interpolation[filter_name] | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
    scaled = frame.reformat(width, height, layout, matrix, interpolation=method, threads=1)
    return np.asarray(scaled.to_ndarray())


def _srgb(signal: NDArray[np.unsignedinteger], transfer: int, primaries: int) -> NDArray[np.uint8]:
    light = _light_of_signal(transfer)[signal]
    if transfer == _HLG:
        # It holds the scene's light, which a display raises to the power 1.2.
        light *= (light @ _BT2020_LUMINANCE)[..., None] ** 0.2 * (_HLG_PEAK_NITS / _WHITE_NITS)
    if primaries in _TO_SRGB:
        light = np.maximum(0, light @ np.array(_TO_SRGB[primaries], np.float32).T)
    if transfer in (_PQ, _HLG):
        # By the brightest channel, so that a highlight keeps its hue.
        over = np.maximum(0, np.maximum.reduce([*np.moveaxis(light, 2, 0)]) - _KNEE)[..., None]
        light *= (_KNEE + over * (1 - _KNEE) / (over + 1 - _KNEE)) / (_KNEE + over)
    return np.asarray(_srgb_of_light()[(np.minimum(light, 1) * (_LEVELS - 1)).astype(np.uint16)])


@cache
def _light_of_signal(transfer: int) -> Light:
    """By ITU-R BT.2100. Any other curve is taken for sRGB's, as browsers take it."""
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        share = np.maximum(0, root - 0.8359375) / (18.8515625 - 18.6875 * root)
        light = share ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS
    elif transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _srgb_of_light() -> NDArray[np.uint8]:
    light = np.linspace(0, 1, _LEVELS)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * signal), np.uint8)
