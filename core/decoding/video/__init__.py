"""From a video to the few frames that stand for it. PyAV is imported when first needed."""

from core.decoding.video.containers import is_video
from core.decoding.video.reading import Frame, Video, frame_at, read_video
from core.decoding.video.scenes import MAX_SAMPLES

__all__ = ["MAX_SAMPLES", "Frame", "Video", "frame_at", "is_video", "read_video"]
