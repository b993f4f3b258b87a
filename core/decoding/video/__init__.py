"""From a video to the few frames that stand for it. PyAV is imported when first needed."""

from core.decoding.video.containers import is_video
from core.decoding.video.live import is_live_clip
from core.decoding.video.reading import (
    TIME_TOLERANCE,
    Frame,
    Video,
    cover_time,
    frame_at,
    read_video,
)
from core.decoding.video.scenes import MAX_SAMPLES
from core.decoding.video.track import check_header

__all__ = [
    "MAX_SAMPLES",
    "TIME_TOLERANCE",
    "Frame",
    "Video",
    "check_header",
    "cover_time",
    "frame_at",
    "is_live_clip",
    "is_video",
    "read_video",
]
