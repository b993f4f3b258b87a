"""Videos for tests, written with PyAV."""

import io
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image
from skimage import data

SIZE = 160, 96
_QUICK = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "b": "500k"},
    "libvpx": {"deadline": "realtime", "b": "500k"},
    "mpeg4": {"qmax": "3"},
    "libsvtav1": {"preset": "12", "svtav1-params": "lp=1"},
}


@cache
def scene(subject, size=SIZE):
    """One of scikit-image's photos, or `black`."""
    if subject == "black":
        return Image.new("RGB", size)
    return Image.fromarray(getattr(data, subject)()).convert("RGB").resize(size)


def shots(*parts, rate=10, size=SIZE):
    """Timed frames for (subject, seconds) after (subject, seconds)."""
    images = [scene(name, size) for name, seconds in parts for _ in range(round(seconds * rate))]
    return [(at / rate, image) for at, image in enumerate(images)]


def distance(first, second):
    """The mean difference in levels, at the smaller one's size."""
    size = min(first.size, second.size)
    one, other = (np.asarray(each.resize(size), float) for each in (first, second))
    return np.abs(one - other).mean()


def video(
    frames,
    container="mp4",
    codec="libx264",
    *,
    rate=10,
    tags=None,
    muxer=None,
    encoder=None,
    pixels="yuv420p",
    prepare=lambda stream: None,
    sound=0,
):
    """The bytes of a file of (seconds, PIL image or VideoFrame), with `sound` seconds of it."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=muxer or {}) as output:
        output.metadata.update(tags or {})
        tick = Fraction(1, rate if container == "avi" else 1000)
        if frames:
            stream = output.add_stream(codec, rate, _QUICK.get(codec, {}) | (encoder or {}))
            stream.width, stream.height = frames[0][1].width, frames[0][1].height
            stream.pix_fmt, stream.codec_context.time_base = pixels, tick
            prepare(stream)
        if sound:
            _add_silence(output, sound)
        for time, image in frames:
            frame = av.VideoFrame.from_image(image) if isinstance(image, Image.Image) else image
            frame.pts, frame.time_base = round(time / tick), tick
            output.mux(stream.encode(frame))
        if frames:
            output.mux(stream.encode())
    return file.getvalue()


def _add_silence(output, seconds):
    stream = output.add_stream("aac", 8000, layout="mono")
    samples = np.zeros((1, round(8000 * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    output.mux([*stream.encode(frame), *stream.encode()])


def clip(*parts, **options):
    return video(shots(*parts), **options)


def live_clip(subject, identifier=None, seconds=3):
    tags = {"com.apple.quicktime.content.identifier": identifier} if identifier else {}
    return clip(
        (subject, seconds), container="mov", tags=tags, muxer={"movflags": "use_metadata_tags"}
    )
