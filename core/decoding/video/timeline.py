"""Which frames of a video are looked at, so that decoding any file takes a bounded time.

A frame can be decoded only after those before it, back to a key frame: one such run is a group.
"""

from array import array
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.decoding.limits import check_video_seconds
from core.decoding.video.track import Track

_FINEST_STEP = 0.25
_MOST_LOOKS = 8192
# Work is counted in decoded pixels, of which a core does some 300 million a second.
_PIXELS_A_BYTE = 40
_LEAST_FRAME_PIXELS = 50_000
# What is spent on finding brief moments: so much for any video, and more for each of its seconds.
_AMPLE_WORK, _AMPLE_WORK_A_SECOND = 8 * 10**9, 3 * 10**6
MOST_WORK = 30 * 10**9

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Timeline:
    """An entry for each packet of the picture track, in the order of decoding."""

    times: NDArray[np.float64]
    work: NDArray[np.float64]
    is_key: Mask
    is_shown: Mask
    duration: float


@dataclass(frozen=True)
class Plan:
    decoded: Mask
    looked_at: Mask
    is_sparse: bool  # Whether long stretches lie too far from any key frame.


def work_for(track: Track, packet_bytes: int) -> int:
    """At the size of the frame that was decoded last, else of the header."""
    decoder = track.stream.codec_context
    return max(decoder.width * decoder.height, _LEAST_FRAME_PIXELS) + _PIXELS_A_BYTE * packet_bytes


def read_timeline(track: Track, until: float) -> Timeline:
    """From the packets, as a header's duration can be absent or wrong. Decodes nothing."""
    times, work, is_key, is_shown = array("d"), array("d"), bytearray(), bytearray()
    duration = 0.0
    for packet in track.packets(with_sound=True):
        if packet.stream is track.stream:
            assert packet.pts is not None
            time = track.seconds(packet.pts)
            check_video_seconds(time)
            if time > until and times:
                break
            times.append(time)
            work.append(work_for(track, packet.size))
            is_key.append(packet.is_keyframe or not is_key)
            is_shown.append(not packet.is_discard)
        if not packet.is_discard:
            duration = max(duration, track.end_of(packet))
    check_video_seconds(duration)
    return Timeline(
        np.frombuffer(times),
        np.frombuffer(work),
        np.frombuffer(is_key, bool),
        np.frombuffer(is_shown, bool),
        duration,
    )


def make_plan(timeline: Timeline, floor: float) -> Plan:
    """Four looks a second if that is cheap; else fewer, but one each `floor` seconds if it can."""
    times = timeline.times
    starts = np.flatnonzero(timeline.is_key)
    group = np.cumsum(timeline.is_key) - 1
    depth = np.arange(len(times)) - starts[group]
    # A frame that is shown before its key frame needs the group before as well.
    usable = timeline.is_shown & (times >= times[starts][group])
    order = np.flatnonzero(usable)[np.argsort(times[usable], kind="stable")]
    if not len(order):
        return Plan(usable, usable, is_sparse=False)

    def on_show(step: float) -> NDArray[np.intp]:
        """The frames on show at each multiple of `step`, and the last."""
        ticks = np.append(np.arange(0, times[order[-1]], step), np.inf)
        return np.asarray(order[np.maximum(0, np.searchsorted(times[order], ticks + 1e-6) - 1)])

    def lengths(frames: NDArray[np.intp]) -> NDArray[np.intp]:
        """How much of each group must be decoded for them."""
        needed = np.zeros(len(starts), np.intp)
        np.maximum.at(needed, group[frames], depth[frames] + 1)
        return needed

    def cheapest(step: float) -> NDArray[np.intp]:
        """A frame gives way to its key frame where that is no more than a step before it."""
        frames = on_show(step)
        keys = starts[group[frames]]
        is_near = usable[keys] & (times[frames] - times[keys] < step)
        return lengths(np.where(is_near, keys, frames))

    work_before = np.concatenate([[0], np.cumsum(timeline.work)])

    def work(needed: NDArray[np.intp]) -> float:
        return float((work_before[starts + needed] - work_before[starts]).sum())

    ample = min(MOST_WORK, _AMPLE_WORK + _AMPLE_WORK_A_SECOND * timeline.duration)
    finest = step = max(_FINEST_STEP, timeline.duration / _MOST_LOOKS)
    looks = on_show(finest)
    needed = lengths(looks)
    while work(needed) > ample and step < floor:
        # Straight to a second, which is how often cameras write a key frame.
        step = min(max(1.25 * step, min(2 * step, 1)), floor)
        needed = cheapest(step)
    deepest = int(needed.max())
    while work(np.minimum(needed, deepest)) > MOST_WORK and deepest > 1:
        deepest = deepest * 9 // 10
    decoded = depth < np.minimum(needed, deepest)[group]

    looked_at = np.zeros(len(times), bool)
    looked_at[looks] = True
    if step > finest:
        # The ends of each run, which are what it is decoded for.
        looked_at |= timeline.is_key | (depth == needed[group] - 1)
    looked_at &= decoded & usable
    unseen = np.diff(np.sort(times[decoded]), append=times.max()).max(initial=0)
    return Plan(decoded, looked_at, deepest < needed.max() and unseen > max(30, 4 * floor))
