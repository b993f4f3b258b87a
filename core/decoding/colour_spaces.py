"""From colour that is described by numbers, HDR included, to sRGB. Stills and videos share it."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Light = NDArray[np.float32]  # Linear; 1 is the white of paper.

# Transfers and primaries go by their numbers in ITU-T H.273.
LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18
BT709, BT2020, DISPLAY_P3 = 1, 9, 12
_GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0, 17: 2.6}
_D65, _C = (0.3127, 0.329), (0.31, 0.316)
# The x and y of white, red, green and blue.
_PRIMARIES = {
    BT709: (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    4: (*_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    8: (*_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    BT2020: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    10: (1 / 3, 1 / 3, 1, 0, 0, 1, 0, 0),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    DISPLAY_P3: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*_D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
WHITE_NITS, _HLG_PEAK_NITS = 203, 1000  # ITU-R BT.2408.
_KNEE = 0.6  # Of white. Brighter light is squeezed into what is left above it.
# Neither a few glints nor a codec's overshoot at edges should dim the rest of a picture.
_PEAK_PERCENTILE, _OVERSHOOT = 99, 1.25
_LEVELS = 2**16
_STRIP_PIXELS = 2**20


@dataclass(frozen=True)
class ColourSpace:
    primaries: tuple[float, ...] = _PRIMARIES[BT709]
    transfer: int = SRGB
    gamma: float | None = None  # A power that takes the place of `transfer`.
    gain: float = 1  # Above 1, the greatest signal is that many times white.
    full_range: bool = True

    @classmethod
    def of(cls, primaries: int, transfer: int) -> "ColourSpace":
        """BT.709's curve, and any that is unknown, is taken for sRGB's, as browsers take it."""
        is_hdr = transfer in (PQ, HLG)
        points = _PRIMARIES.get(primaries, _PRIMARIES[BT2020 if is_hdr else BT709])
        return cls(points, transfer if is_hdr else SRGB, _GAMMAS.get(transfer))

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG) or self.gain > 1

    @property
    def is_srgb(self) -> bool:
        """Programs write a gamma of 2.2 to mean sRGB."""
        return (
            not self.is_hdr
            and self.full_range
            and abs((self.gamma or 2.2) - 2.2) < 0.03
            and math.dist(self.primaries, _PRIMARIES[BT709]) < 0.003
        )


def srgb_image(samples: NDArray[Any], space: ColourSpace, min_side: int | None) -> Image.Image:
    """8- or 16-bit grey or RGB, with or without alpha, as sRGB. Shrinks towards `min_side`."""
    samples = np.atleast_3d(samples)
    has_alpha = samples.shape[2] in (2, 4)
    # Shrinking would mix in the colours that lie hidden under clear pixels.
    is_clear = has_alpha and samples[..., -1].min() < np.iinfo(samples.dtype).max
    factor = max(1, min(samples.shape[:2]) // min_side) if min_side and not is_clear else 1
    bands = [_shrunk(samples[..., band], factor) for band in range(samples.shape[2] - has_alpha)]
    signal = np.dstack(bands * (3 // len(bands)))
    image = Image.fromarray(srgb_pixels(signal, space, _peak(signal, space)))
    if is_clear:
        image.putalpha(Image.fromarray((_shrunk(samples[..., -1], 1) >> 8).astype(np.uint8)))
    return image


def srgb_pixels(
    signal: NDArray[np.unsignedinteger], space: ColourSpace, peak: float = math.inf
) -> NDArray[np.uint8]:
    """`signal` is 16-bit RGB. HDR is squeezed so that light of `peak` becomes white."""
    pixels = np.empty(signal.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // signal.shape[1])
    for top in range(0, len(signal), rows):
        light = _light(signal[top : top + rows], space)
        if space.is_hdr:
            _squeeze(light, peak)
        levels = (np.minimum(light, 1) * (_LEVELS - 1)).astype(np.uint16)
        pixels[top : top + rows] = _srgb_of_light()[levels]
    return pixels


def _shrunk(band: NDArray[Any], factor: int) -> NDArray[np.uint16]:
    """At 1/factor of its size, in 16 bits."""
    scale = (_LEVELS - 1) // np.iinfo(band.dtype).max
    if factor == 1:
        return band.astype(np.uint16) * np.uint16(scale)
    small = np.asarray(Image.fromarray(band.astype(np.float32)).reduce(factor))
    return np.asarray(np.rint(small * scale), np.uint16)


def _peak(signal: NDArray[np.uint16], space: ColourSpace) -> float:
    """The picture's own, so that one with nothing brighter than white is left as it is."""
    if not space.is_hdr:
        return 1
    step = math.isqrt(signal.size // _STRIP_PIXELS) + 1
    brightest = _light(signal[::step, ::step], space).max(2)
    return max(1, float(np.percentile(brightest, _PEAK_PERCENTILE)) / _OVERSHOOT)


def _light(signal: NDArray[np.unsignedinteger], space: ColourSpace) -> Light:
    """In sRGB's primaries."""
    light = _light_of_signal(space)[signal]
    if space.transfer == HLG:
        # It holds the scene's light, which a display raises to the power 1.2.
        luminance = np.maximum(0, light @ _to_xyz(space.primaries)[1])
        light *= luminance[..., None] ** 0.2 * (_HLG_PEAK_NITS / WHITE_NITS)
    return np.asarray(np.maximum(0, light @ to_srgb_matrix(space.primaries).T))


def _squeeze(light: Light, peak: float) -> None:
    """Reinhard's curve above the knee, by the brightest channel, so that a colour keeps its hue."""
    room = 1 - _KNEE
    over = np.maximum(0, np.maximum.reduce([*np.moveaxis(light, 2, 0)]) - _KNEE)[..., None] / room
    squeezed = np.minimum(1, over * (1 + over * (room / (peak - _KNEE)) ** 2) / (1 + over))
    light *= (_KNEE + room * squeezed) / (_KNEE + room * over)


def _to_xyz(primaries: tuple[float, ...]) -> NDArray[np.float32]:
    x, y = np.reshape(primaries, (4, 2)).T
    points = np.array([x, y, 1 - x - y])
    shares = np.linalg.solve(points[:, 1:], points[:, 0] / y[0])
    return np.asarray(points[:, 1:] * shares, np.float32)


@lru_cache(maxsize=32)
def to_srgb_matrix(primaries: tuple[float, ...]) -> NDArray[np.float32]:
    """White stays white, by Bradford's adaptation. Raises ValueError if they span no colours."""
    with np.errstate(all="ignore"):
        source, target = _BRADFORD @ _to_xyz(primaries), _BRADFORD @ _to_xyz(_PRIMARIES[BT709])
        matrix = np.linalg.solve(target, (target.sum(1) / source.sum(1))[:, None] * source)
    return np.asarray_chkfinite(matrix, np.float32)


@lru_cache(maxsize=16)
def _light_of_signal(space: ColourSpace) -> Light:
    """PQ and HLG are by ITU-R BT.2100."""
    signal = np.linspace(0, 1, _LEVELS)
    if not space.full_range:
        signal = np.clip((signal * 255 - 16) / 219, 0, 1)
    if space.gamma:
        light = signal**space.gamma
    elif space.transfer == PQ:
        root = signal ** (1 / 78.84375)
        share = np.maximum(0, root - 0.8359375) / (18.8515625 - 18.6875 * root)
        light = share ** (1 / 0.1593017578125) * 10_000 / WHITE_NITS
    elif space.transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return (light * space.gain).astype(np.float32)


@cache
def _srgb_of_light() -> NDArray[np.uint8]:
    light = np.linspace(0, 1, _LEVELS)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * signal), np.uint8)
