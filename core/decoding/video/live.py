"""Telling a Live Photo's clip from a video that merely shares a still's name."""

from contextlib import suppress
from typing import BinaryIO

from core.decoding.limits import read_still
from core.decoding.picture import decode
from core.decoding.video.reading import read_video
from core.decoding.video.scenes import LIKENESS_SIDE, scene_likeness
from core.decoding.video.track import open_track
from core.errors import InputError

_IDENTIFIER = "com.apple.quicktime.content.identifier"
_APPLE_MAKER_NOTE = b"Apple iOS\0"
_SHORTEST_IDENTIFIER = 8
# Three seconds is usual. Photos taken in quick succession share a longer clip.
_LONGEST_SECONDS = 7
_LONGEST_UNMARKED_SECONDS = 4
# Correlations with the still: of the frame most like it, and of the least, as the hand moves.
_SAME_MOMENT = 0.8
_SAME_SCENE = 0.5


def is_live_clip(clip: BinaryIO, still: BinaryIO, is_named_so: bool = False) -> bool:
    """For two files of one name. In doubt it is not, as a double is better than a loss."""
    with suppress(InputError):
        with open_track(clip, lambda: None) as track:
            identifier, seconds = track.tags.get(_IDENTIFIER, ""), track.stated_seconds
        if not seconds or seconds > _LONGEST_SECONDS:
            return False
        if is_named_so:
            return True
        picture = read_still(still)
        if len(identifier) >= _SHORTEST_IDENTIFIER and identifier.encode() in picture:
            return True
        # Editors drop a still's maker note, where its identifier is; converters drop the clip's.
        if identifier:
            return _APPLE_MAKER_NOTE not in picture
        return seconds <= _LONGEST_UNMARKED_SECONDS and _shows_only(clip, picture)
    return False


def _shows_only(clip: BinaryIO, still: bytes) -> bool:
    video = read_video(clip, min_side=LIKENESS_SIDE, until=_LONGEST_SECONDS)
    wanted = decode(still, min_side=LIKENESS_SIDE).image
    likeness = [scene_likeness(wanted, frame.image) for frame in video.frames]
    is_whole = video.duration <= _LONGEST_UNMARKED_SECONDS
    return is_whole and max(likeness) >= _SAME_MOMENT and min(likeness) >= _SAME_SCENE
