"""From a decoded frame to upright sRGB with square pixels."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from core.decoding.colour_spaces import BT2020, DISPLAY_P3, HLG, PQ, ColourSpace, srgb_pixels
from core.decoding.exif import SIDEWAYS, upright
from core.decoding.limits import check_video_size
from core.decoding.video.scenes import SKETCH_SIDE, Sketch

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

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

_PLAIN_MATRICES = (0, 1, 4, 5, 6, 7, 9)  # Of ITU-T H.273: those that FFmpeg's scaler takes.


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
        space = ColourSpace.of(frame.color_primaries, frame.color_trc)
        if space.is_hdr or frame.color_primaries in (BT2020, DISPLAY_P3):
            # With no peak of its own, so that one scene looks the same in every frame.
            pixels = srgb_pixels(_rgb(frame, width, height, "rgb48le", "BICUBIC"), space)
        else:
            pixels = _rgb(frame, width, height, "rgb24", "BICUBIC")
        return upright(Image.fromarray(pixels), self.orientation)

    def _stretched(self, frame: "VideoFrame") -> tuple[int, int]:
        width = round(frame.width * max(1, self.stretch))
        height = round(frame.height / min(1, self.stretch))
        check_video_size(width, height)
        return width, height


def sketch(frame: "VideoFrame") -> Sketch:
    return _rgb(frame, SKETCH_SIDE, SKETCH_SIDE, "rgb24", "AREA").astype(np.uint8)


def _first_field(frame: "VideoFrame") -> "VideoFrame":
    """Every other line. The lines between show a later moment, which combs whatever moves."""
    from av import VideoFrame
    from av.filter import Graph

    graph = Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("field"), graph.add("buffersink")).configure()
    graph.push(frame)
    field = graph.pull()
    assert isinstance(field, VideoFrame)
    return field


def _rgb(
    frame: "VideoFrame", width: int, height: int, layout: str, filter_name: str
) -> NDArray[np.unsignedinteger]:
    from av.video.reformatter import Interpolation

    matrix = None
    if frame.colorspace not in _PLAIN_MATRICES:
        # As players guess.
        is_hd = min(frame.width, frame.height) >= 720 and not frame.format.name.startswith("yuvj")
        matrix = "BT2020" if frame.color_trc in (PQ, HLG) else "ITU709" if is_hd else "ITU601"
    method = Interpolation[filter_name] | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
    whole = _first_field(frame) if frame.interlaced_frame else frame
    scaled = whole.reformat(width, height, layout, matrix, interpolation=method, threads=1)
    return np.asarray(scaled.to_ndarray())
