import io
from contextlib import suppress
from datetime import datetime

import numpy as np
import pytest

from core.decoding.video import frame_at, is_video, read_video
from core.decoding.video.reading import CUT_SHORT
from core.errors import InputError
from core.facts.embedded import read_embedded
from tests.core.mpeg_files import camcorder, stream
from tests.core.video_files import distance, scene

STORY = ("rocket", 3), ("coffee", 1), ("astronaut", 1)
SUBJECTS = [name for name, _ in STORY]
AVCHD = {"muxer": {"mpegts_m2ts_mode": "1"}, "encoder": {"g": "12", "flags": "+ildct+ilme"}}
MPEG = {"container": "mpeg", "codec": "mpeg2video"}
STREAMS = {
    "AVCHD": lambda: stream(*STORY, start=5000, **AVCHD),
    "broadcast": lambda: stream(*STORY, codec="mpeg2video", encoder={"bf": "2"}),
    "MPEG-1": lambda: stream(*STORY, container="mpeg", codec="mpeg1video"),
    "DVD": lambda: stream(*STORY, container="vob", codec="mpeg2video", encoder={"bf": "2"}),
    "untimed frames": lambda: stream(*STORY, container="mpeg"),
    "clock wraps": lambda: stream(*STORY, start=2**33 // 90_000 - 1),
    "joined AVCHD": lambda: stream(STORY[0], start=100, **AVCHD) + stream(*STORY[1:], **AVCHD),
    "joined MPEG": lambda: stream(STORY[0], **MPEG) + stream(*STORY[1:], **MPEG),
    "start cut off": lambda: stream(*STORY, **AVCHD)[192 * 10 :],
}


def subject(image):
    return min(SUBJECTS, key=lambda name: distance(image, scene(name)))


@pytest.mark.parametrize("kind", STREAMS)
def test_each_scene_of_a_stream_is_found_and_shown_again(kind):
    file = io.BytesIO(STREAMS[kind]())
    found = read_video(file, min_side=96)
    assert list(dict.fromkeys(subject(frame.image) for frame in found.frames)) == SUBJECTS
    assert found.duration == pytest.approx(5, abs=0.25) and found.warning is None
    asked = [(0, "rocket"), (3.5, "coffee"), (4.5, "astronaut"), (99, "astronaut")]
    for time, expected in asked + [(frame.time, subject(frame.image)) for frame in found.frames]:
        assert subject(frame_at(file, time, min_side=96)) == expected


def test_a_cut_stream_says_so_and_a_text_is_none():
    cut = io.BytesIO(stream(*STORY, **AVCHD)[:-1000])
    assert read_video(cut, min_side=96).warning == CUT_SHORT
    assert not is_video(io.BytesIO(b"G" * 2000))


@pytest.mark.parametrize("kind", ["AVCHD", "DVD"])
def test_no_corruption_gives_anything_but_frames_or_a_reason(kind):
    whole, chance, read = np.frombuffer(STREAMS[kind](), np.uint8), np.random.default_rng(0), 0
    for count in [3, 30, 300] * 10:
        damaged = whole.copy()
        damaged[chance.integers(8, len(whole), count)] = chance.integers(256, size=count)
        with suppress(InputError):
            read += bool(read_video(file := io.BytesIO(damaged.tobytes()), min_side=8).frames)
            frame_at(file, 4, min_side=8)
    assert read > 15


def test_a_camcorders_fields_give_frames_without_combs_and_its_clock():
    def bar(at):
        field = np.full((32, 128), 40, np.uint8)
        field[:, 8 * (at % 12) : 8 * (at % 12) + 24] = 220
        return field

    file = io.BytesIO(camcorder([bar(at) for at in range(150)]))
    found = read_video(file, min_side=64)
    assert (found.width, found.height, found.duration, found.warning) == (128, 64, 3, None)
    for at in range(0, 150, 13):
        shown = np.asarray(frame_at(file, at / 50, min_side=64).convert("L"))
        assert ((shown > 128) == (bar(at - at % 2)[0] > 128)).all()
    assert read_embedded(file).taken_at == datetime(2019, 7, 14, 20)
