import io
import subprocess
import sys
from datetime import datetime
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from core.decoding.video import MAX_SAMPLES, frame_at, read_video, timeline
from core.decoding.video.reading import SPARSE
from core.errors import InputError
from core.facts.embedded import read_embedded
from core.facts.precedence import in_force
from tests.core.video_files import SIZE, clip, distance, scene, shots, video

STORY = ("astronaut", 2), ("coffee", 0.4), ("chelsea", 1.6), ("rocket", 1)
SUBJECTS = [name for name, _ in STORY]


def read(content, **options):
    return read_video(io.BytesIO(content), min_side=384, **options)


def at(content, time, **options):
    return frame_at(io.BytesIO(content), time, min_side=384, **options)


def subject(image):
    [name] = [name for name in SUBJECTS if distance(image, scene(name)) < 12]
    return name


def told(found):
    """When each subject is first seen."""
    return {subject(each.image): each.time for each in sorted(found.frames, reverse=True)}


def numbered(number, size=(64, 64)):
    blocks = np.random.default_rng(number).integers(256, size=(4, 4, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST)


@pytest.mark.parametrize(
    ("container", "codec", "media_type"),
    [
        ("mp4", "libx264", "video/mp4"),
        ("mp4", "libsvtav1", "video/mp4"),
        ("mov", "libx265", "video/quicktime"),
        ("matroska", "libx264", "video/x-matroska"),
        ("matroska", "libx265", "video/x-matroska"),
        ("webm", "libvpx-vp9", "video/webm"),
        ("webm", "libvpx", "video/webm"),
        ("webm", "libsvtav1", "video/webm"),
        ("avi", "libx264", "video/x-msvideo"),
        ("avi", "mpeg4", "video/x-msvideo"),
    ],
)
def test_each_scene_is_found_at_its_time_and_shown_again_there(container, codec, media_type):
    content = clip(*STORY, container=container, codec=codec)
    found = read(content)
    assert (found.width, found.height) == SIZE
    assert (found.media_type, found.warning) == (media_type, None)
    assert found.duration == pytest.approx(5, abs=0.25)
    expected = {"astronaut": 0, "coffee": 2, "chelsea": 2.5, "rocket": 4}
    assert told(found) == pytest.approx(expected, abs=0.3)
    for frame in found.frames:
        assert distance(at(content, frame.time), frame.image) < 2
    times = (0, 1.7, 3.5, 4.5, 99)
    assert [subject(at(content, time)) for time in times] == [SUBJECTS[n] for n in (0, 0, 2, 3, 3)]


@pytest.mark.parametrize(
    ("container", "codec", "encoder"),
    [
        ("mp4", "libx264", {"x264-params": "keyint=8:scenecut=0:open-gop=1:b-adapt=0"}),
        ("mov", "libx265", {"x265-params": "keyint=8:scenecut=0:log-level=none:pools=none"}),
        ("avi", "libx264", {"x264-params": "keyint=8:scenecut=0:b-adapt=0"}),
        ("matroska", "libx265", {"x265-params": "keyint=8:scenecut=0:log-level=none:pools=none"}),
    ],
)
def test_every_frame_can_be_asked_for_where_groups_overlap(container, codec, encoder):
    frames = [(n / 10, numbered(n)) for n in range(26)]
    content = video(frames, container, codec, encoder=encoder)
    for time, _ in frames:
        shown = at(content, time + 0.04)
        assert min(frames, key=lambda each: distance(each[1], shown))[0] == time


def test_a_picture_that_stays_is_kept_once():
    assert [each.time for each in read(clip(("coffee", 20))).frames] == [0]


def test_a_steady_pan_is_kept_once_a_second():
    wide = scene("astronaut", (400, 300))
    pan = [(n / 10, wide.crop((n, 100, n + 160, 196))) for n in range(80)]
    times = sorted(each.time for each in read(video(pan)).frames)
    assert [time for time in times if time >= 1] == [1, 2, 3, 4, 5, 6, 7]


def test_a_small_thing_that_shows_for_a_moment_is_kept():
    visited = scene("rocket", (320, 192)).copy()
    visited.paste((255, 0, 0), (40, 40, 56, 56))
    frames = shots(("rocket", 10), size=(320, 192))
    frames[62:65] = [(time, visited) for time, _ in frames[62:65]]
    kept = read(video(frames)).frames
    assert [each.time for each in kept if each.image.getpixel((48, 48))[0] > 200] == [6.2]


def test_a_long_video_keeps_to_the_cap_and_is_covered_to_its_end():
    frames = [(n * 2, numbered(n)) for n in range(1500)]
    times = sorted(each.time for each in read(video(frames, rate=1)).frames)
    assert len(times) == len(set(times)) == MAX_SAMPLES
    assert max(b - a for a, b in pairwise([0, *times, 3000])) <= 2 * 3000 / 192


def test_at_the_cap_a_scene_seen_once_outlasts_those_that_return():
    frames = [(n, numbered(1000 if n == 777 else n % 7)) for n in range(1500)]
    assert 777 in [each.time for each in read(video(frames, rate=1)).frames]


def test_past_the_budget_key_frames_stand_for_the_rest(monkeypatch):
    frames = [(n / 10, numbered(n // 5)) for n in range(600)]
    often = video(frames, encoder={"x264-params": "keyint=10:scenecut=0"})
    never = video(frames, encoder={"x264-params": "keyint=infinite:scenecut=0"})
    monkeypatch.setattr(timeline, "MOST_WORK", 5 * 10**6)
    found = read(often)
    assert (sorted(each.time for each in found.frames), found.warning) == (list(range(60)), None)
    assert all(distance(each.image, numbered(int(each.time * 2))) < 15 for each in found.frames)
    found = read(never)
    assert max(each.time for each in found.frames) < 10
    assert (found.duration, found.warning) == (60, SPARSE)


def test_the_cover_is_past_a_black_lead_in_and_a_fade():
    fade = [
        (1 + n / 10, ImageEnhance.Brightness(scene("coffee")).enhance(n / 15)) for n in range(15)
    ]
    rest = [(2.5 + time, image) for time, image in shots(("coffee", 1), ("rocket", 1))]
    cover = read(video(shots(("black", 1)) + fade + rest)).frames[0]
    assert distance(cover.image, scene("coffee")) < 8
    assert len(read(clip(("black", 2))).frames) == 1


def test_a_frame_that_is_held_for_long_is_seen_whenever_it_came():
    times = (0, 5, 5.05, 60, 60.5)
    names = ("astronaut", "coffee", "chelsea", "rocket", "rocket")
    content = video(list(zip(times, map(scene, names), strict=True)))
    assert told(read(content)) == {"astronaut": 0, "coffee": 5, "chelsea": 5.05, "rocket": 60}
    assert subject(at(content, 30)) == "chelsea"


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_time_counts_from_the_start_whatever_the_first_timestamp(container):
    content = video([(time + 100, image) for time, image in shots(*STORY)], container)
    found = read(content)
    assert (told(found)["rocket"], found.duration) == (4, 5)
    assert subject(at(content, 2.1)) == "coffee"


def test_a_picture_that_starts_after_its_sound_keeps_its_place():
    late = video([(time + 3, image) for time, image in shots(*STORY)], "matroska", sound=10)
    found = read(late)
    assert told(found)["rocket"] == pytest.approx(7, abs=0.25)
    assert found.duration == pytest.approx(10, abs=0.3)
    assert subject(at(late, 0)) == "astronaut"


@pytest.mark.parametrize(
    ("container", "codec", "muxer"),
    [
        ("webm", "libvpx-vp9", {"live": "1"}),
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    ],
)
def test_a_recording_that_states_no_duration_is_measured(container, codec, muxer):
    content = clip(*STORY, container=container, codec=codec, muxer=muxer, encoder={"g": "10"})
    found = read(content)
    assert (found.duration, found.warning) == (pytest.approx(5, abs=0.11), None)
    assert [subject(at(content, time)) for time in (2.2, 4.5, 50)] == ["coffee", *["rocket"] * 2]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_it_is_turned_and_mirrored_as_its_matrix_says(degrees, mirrored):
    content = clip(
        ("astronaut", 0.2),
        container="mov",
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    upright = scene("astronaut").rotate(degrees, expand=True)
    upright = ImageOps.mirror(upright) if mirrored else upright
    found = read(content)
    assert (found.width, found.height) == found.frames[0].image.size == upright.size
    assert distance(found.frames[0].image, upright) < 8
    corner = upright.crop((0, 0, upright.width // 2, upright.height // 4))
    assert distance(at(content, 0, box=(0, 0, 0.5, 0.25)), corner) < 10


@pytest.mark.parametrize(("stretch", "size"), [(2, (320, 96)), (Fraction(1, 2), (160, 192))])
def test_pixels_are_made_square(stretch, size):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(stretch)

    found = read(clip(("coffee", 0.2), prepare=prepare))
    assert (found.width, found.height) == found.frames[0].image.size == size


def hdr(image, transfer, white=203):
    """By the forward formulas of BT.2100, in 10-bit HEVC."""
    srgb = np.asarray(image) / 255
    light = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = white * light @ np.array(to_2020).T + 1e-6
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        lit = nits / 1000 * (nits / 1000 @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * lit - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(lit <= 1 / 12, np.sqrt(3 * lit), bright)
    frame = av.VideoFrame.from_ndarray((signal.clip(0, 1) * 65535).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range="MPEG")

    def prepare(stream):
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = transfer, 9, 9

    options = {"pixels": "yuv420p10le", "prepare": prepare, "encoder": {"crf": "8"}}
    return video([(n / 10, frame) for n in range(4)], "mov", "libx265", **options)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_looks_like_the_scene_and_keeps_its_highlights(transfer):
    photo = scene("coffee", (320, 192))
    assert distance(read(hdr(photo, transfer)).frames[0].image, photo) < 5
    ramp = Image.linear_gradient("L").convert("RGB")
    shown = np.asarray(at(hdr(ramp, transfer, white=1000), 0).convert("L"), int)[:, 100]
    assert shown[130] + 5 < shown[170] < shown[250]


def test_hd_without_colour_tags_is_taken_for_bt709():
    red = av.VideoFrame.from_image(Image.new("RGB", (1280, 720), (200, 40, 40)))
    frame = red.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
    image = read(video([(0, frame)])).frames[0].image
    assert image.size == (683, 384)
    assert image.getpixel((9, 9)) == pytest.approx((200, 40, 40), abs=3)


UTC = {"creation_time": "2024-06-01T10:30:00Z"}


@pytest.mark.parametrize(
    ("container", "tags", "expected"),
    [
        ("mov", UTC | {"com.apple.quicktime.creationdate": "2024-06-01T12:30:00+0200"}, (12, 30)),
        ("mp4", UTC | {"com.samsung.android.utc_offset": "-0330"}, (7, 0)),
        ("mp4", UTC | {"date": "1999-01-01"}, (10, 30)),
        ("matroska", UTC, (10, 30)),
        ("avi", {"date": "2024-06-01 08:15:00"}, (8, 15)),
        ("mp4", {"creation_time": "1970-01-01T00:00:05Z"}, None),
        ("mp4", {"date": "2024-13-45"}, None),
        ("mp4", {}, None),
    ],
)
def test_the_date_is_the_cameras_clock(container, tags, expected):
    muxer = {"movflags": "use_metadata_tags"} if container in ("mov", "mp4") else {}
    file = io.BytesIO(clip(("coffee", 0.2), container=container, tags=tags, muxer=muxer))
    found = in_force(read_embedded(file), [], None)
    assert found.taken_at == (expected and datetime(2024, 6, 1, *expected))


@pytest.mark.parametrize("time", [-1, float("nan"), float("inf")])
def test_a_time_that_cannot_be_is_refused(time):
    with pytest.raises(InputError, match="a time is from 0"):
        at(clip(("coffee", 0.2)), time)


@pytest.mark.trial
def test_pyav_is_not_loaded_until_a_video_is():
    program = "import sys, app.server, core.decoding.video; sys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
