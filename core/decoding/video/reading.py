"""A video's sampled frames, and its frame at a time. Seconds count from the video's start."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from PIL import Image

from core.decoding.exif import Box
from core.decoding.limits import MAX_VIDEO_SECONDS, TooLargeError
from core.decoding.picture import WHOLE, check_box, pixel_box
from core.decoding.video.containers import is_cut_short
from core.decoding.video.rendering import Renderer, sketch
from core.decoding.video.scenes import Sampler, floor_seconds
from core.decoding.video.timeline import MOST_WORK, Plan, make_plan, read_timeline, work_for
from core.decoding.video.track import Checkpoint, Track, open_track, unreadable
from core.errors import InputError

if TYPE_CHECKING:
    from av import VideoFrame

CUT_SHORT = "the video is cut short; what is there was indexed"
DAMAGED = "parts of the video are damaged"
SPARSE = "the video has too few key frames, so parts of it were not looked at"

TIME_TOLERANCE = 0.002
"""A time this little before a frame's own still means that frame."""

_MOST_ASPECT = 4  # A longer frame is sampled smaller, or 256 of them could fill the memory.
_OPENING_SECONDS = 20
_REORDERED = 32  # No codec stores a frame this many places from where it is shown.


class Frame(NamedTuple):
    """Held as a fine JPEG, so that a video's frames take a few megabytes."""

    time: float
    jpeg: bytes

    @property
    def image(self) -> Image.Image:
        """Upright sRGB."""
        return Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).convert("RGB")


@dataclass(frozen=True)
class Video:
    frames: list[Frame]  # The cover, then the rest by time.
    width: int
    height: int
    duration: float
    media_type: str
    warning: str | None


def read_video(
    file: BinaryIO,
    *,
    min_side: int,
    until: float = math.inf,
    checkpoint: Checkpoint = lambda: None,
) -> Video:
    """Raises InputError with the reason. With `until`, the video is taken to end there."""
    with open_track(file, checkpoint) as scanned:
        timeline = read_timeline(scanned, until)
    plan = make_plan(timeline, floor_seconds(timeline.duration))
    sampler = Sampler[Frame](timeline.duration)
    renderer = None
    with open_track(file, checkpoint) as track:
        for frame in _looks(track, plan):
            if renderer is None:
                renderer = Renderer.of(track.stream, frame)
                width, height = renderer.size(frame)
            # Rounded up, so that a player that goes there shows this frame and not the one before.
            time = max(0, math.ceil(track.seconds(frame.pts or 0) * 1000 - 1e-3)) / 1000
            sampler.offer(time, sketch(frame), partial(_sample, renderer, frame, time, min_side))
    if renderer is None:
        raise unreadable(track.container)
    troubles = {
        CUT_SHORT: is_cut_short(file, track.container),
        DAMAGED: scanned.is_damaged or track.is_damaged,
        SPARSE: plan.is_sparse,
    }
    frames = sampler.frames()
    return Video(
        frames,
        width,
        height,
        max(round(timeline.duration, 3), *(each.time for each in frames)),
        track.container.media_type,
        next(filter(troubles.get, troubles), None),
    )


def cover_time(file: BinaryIO) -> float:
    """Looks no further than the opening."""
    return read_video(file, min_side=1, until=_OPENING_SECONDS).frames[0].time


def frame_at(file: BinaryIO, time: float, *, min_side: int, box: Box = WHOLE) -> Image.Image:
    """What is on show at `time`, or a part of it. Past the end, that is the last frame."""
    check_box(box)
    if not 0 <= time <= MAX_VIDEO_SECONDS:
        raise InputError(f"a time is from 0 to {MAX_VIDEO_SECONDS:,} seconds, not {time}")
    # A seek can land too late, on a key frame that is shown after frames stored behind it.
    for start in (time, time - 1, time - 20, None):
        if start is not None and start <= 0:
            continue
        with open_track(file, lambda: None) as track:
            places = _locate(track, start, time)
        if places is None:
            continue
        with open_track(file, lambda: None) as track:
            if start:
                track.seek(start)
            run = islice(enumerate(track.packets()), places.start, places.stop + track.lag)
            for frame in track.decode((packet, at == places[-1]) for at, packet in run):
                renderer = Renderer.of(track.stream, frame)
                left, top, right, bottom = pixel_box(box, renderer.size(frame))
                image = renderer.image(frame, min_side / min(right - left, bottom - top))
                return image.crop(pixel_box(box, image.size))
        break
    raise InputError(f"the video is damaged at {time:g} seconds")


def _sample(renderer: Renderer, frame: "VideoFrame", time: float, min_side: int) -> Frame:
    short, long = sorted(renderer.size(frame))
    image = renderer.image(frame, min_side / max(short, long / _MOST_ASPECT))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=95, subsampling=0)
    return Frame(time, encoded.getvalue())


def _looks(track: Track, plan: Plan) -> Iterator["VideoFrame"]:
    # The plan went by the header's size, and frames may grow after it.
    work_left = 2 * MOST_WORK
    is_fed = plan.decoded.copy()
    for _ in range(track.lag):
        is_fed[1:] |= is_fed[:-1].copy()
    count = is_fed.nonzero()[0].max(initial=-1) + 1

    def charged(at: int) -> bool:
        nonlocal work_left
        work_left -= work_for(track, 0)
        if work_left < 0:
            raise TooLargeError("the video's frames are far larger than its header says")
        return bool(plan.looked_at[at])

    packets = zip(range(count), track.packets(), strict=False)
    for is_decoded, run in groupby(packets, lambda each: is_fed[each[0]]):
        if is_decoded:
            yield from track.decode((packet, charged(at)) for at, packet in run)


def _locate(track: Track, start: float | None, time: float) -> range | None:
    """Among the packets from `start`, those from a key frame to the frame on show at `time`."""
    if start:
        track.seek(start)
    most = MOST_WORK // work_for(track, 0)
    found, found_time, later = None, -math.inf, 0
    key: tuple[int, float] | None = None
    key_before = key
    for at, packet in enumerate(track.packets()):
        shown = track.seconds(packet.pts or 0)
        if packet.is_keyframe or not (at or start):
            key_before, key = key, (at, shown)
        if packet.is_discard or key is None:
            continue
        # Before the first frame, a player shows the first frame.
        if shown <= time + TIME_TOLERANCE or not (start or found):
            first = key if shown >= key[1] else key_before
            if first and shown > found_time:
                found, found_time = range(first[0], at + 1), shown
            if found and len(found) > most:
                raise TooLargeError(f"the frame at {time:g} seconds is too far from a key frame")
        elif (later := later + 1) > _REORDERED:
            break
    return found
