"""MPEG streams, which have no index and no one clock, made to look like any other container."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from av import Packet, VideoStream
    from av.container import InputContainer

_SECOND = 90_000  # In ticks of their clock.
_USUAL_FRAME = _SECOND // 25
_STEPS = range(-_SECOND // 2, 3600 * _SECOND)  # After any other, a new recording has begun.
_PROBES = 32
_H264_PARAMETERS = re.compile(rb"\0\0\x01[\x27\x47\x67]")

LEAD_SECONDS = 2
"""How much too early to seek, as the first frames after a seek can get their neighbours' times."""


def demux(opened: "InputContainer", streams: list[Any]) -> Iterator["Packet[Any]"]:
    # At the end of the file, PyAV may look for a stream that began after it had listed them.
    with suppress(IndexError):
        yield from opened.demux(streams)


def frames_in_time(packets: Iterable["Packet[Any]"]) -> Iterator["Packet[Any]"]:
    """From the first key frame, one packet for each frame, on a clock that only runs on.

    A stream may be cut anywhere, joined from several, and leave most of its frames untimed.
    """
    shift, expected = 0, None
    filled = (packet for packet in packets if packet.size)
    for packet in _whole_frames(dropwhile(lambda packet: not _is_start(packet), filled)):
        stated = packet.pts if packet.dts is None else packet.dts
        if stated is None:
            if expected is None:
                continue
            stated = expected - shift
        if expected is not None and stated + shift - expected not in _STEPS:
            shift = expected - stated
        packet.pts = (stated if packet.pts is None else packet.pts) + shift
        packet.dts = stated + shift
        expected = packet.dts + (packet.duration or _USUAL_FRAME)
        yield packet


def has_one_clock(opened: "InputContainer", stream: "VideoStream", size: int) -> bool:
    """Whether a time can be sought, going by a few places. Leaves the file at its start."""
    times = []
    for probe in range(_PROBES):
        opened.seek(size * probe // _PROBES, unsupported_byte_offset=True)
        timed = (packet.dts for packet in demux(opened, [stream]) if packet.dts is not None)
        if (time := next(timed, None)) is not None:
            times.append(time)
    opened.seek(0, unsupported_byte_offset=True)
    return all(later - earlier in _STEPS for earlier, later in pairwise(times))


def _is_start(packet: "Packet[Any]") -> bool:
    """The second field of a key frame can pass for one too."""
    if packet.is_keyframe and packet.stream.codec_context.name == "h264":
        return bool(_H264_PARAMETERS.search(bytes(packet)))
    return packet.is_keyframe


def _whole_frames(packets: Iterator["Packet[Any]"]) -> Iterator["Packet[Any]"]:
    """Camcorders store the two fields of a frame apart, and only both together give a picture."""
    from av import Packet

    for first in packets:
        decoder = first.stream.codec_context
        frames = (first.duration or _SECOND) * (getattr(decoder, "framerate", 0) or 1) / _SECOND
        if (
            decoder.name != "h264"
            or abs(frames - 0.5) > 0.01
            or not (second := next(packets, None))
        ):
            yield first
            continue
        both: Packet[Any] = Packet(first.size + second.size)
        both.update(bytes(first) + bytes(second))
        both.stream, both.time_base, both.duration = (
            first.stream,
            first.time_base,
            2 * (first.duration or 0),
        )
        both.pts, both.dts, both.is_keyframe = first.pts, first.dts, first.is_keyframe
        yield both
