"""Damaged, endless and misleading files."""

import io
import struct
import subprocess
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import av
import numpy as np
import pytest
from PIL import Image

from core.decoding import TooLargeError, limits
from core.decoding.video import frame_at, is_video, read_video, track
from core.decoding.video.reading import CUT_SHORT, DAMAGED
from core.errors import InputError
from tests.core.local_server import serving
from tests.core.picture_files import SCENE, saved
from tests.core.test_video import numbered, read
from tests.core.video_files import clip, scene, video

BUSY = [(n / 10, numbered(n)) for n in range(60)]
KINDS = {
    "mp4": {"container": "mp4", "muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "mkv": {"container": "matroska"},
    "webm": {"container": "webm", "codec": "libvpx-vp9"},
    "avi": {"container": "avi", "codec": "mpeg4"},
}


def with_count(content, box, offset, count):
    at = content.rindex(box) + 4 + offset
    return content[:at] + struct.pack(">I", count) + content[at + 4 :]


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_left_of_a_cut_file_is_read_with_a_warning(kind):
    whole = video(BUSY, **KINDS[kind])
    found = read(whole[: len(whole) * 2 // 3])
    assert found.warning == CUT_SHORT
    assert 1 < found.duration < 5
    with pytest.raises(InputError, match=r"damaged|cut short"):
        read(whole[:100])


def test_an_mp4_that_lost_its_index_says_so():
    whole = video(BUSY)
    with pytest.raises(InputError, match="no index: it is cut short"):
        read(whole[: len(whole) // 2])


def test_damage_in_the_middle_costs_only_that_part():
    content = bytearray(video(BUSY, encoder={"g": "10"}))
    middle = len(content) // 2
    content[middle : middle + 1500] = b"\xff" * 1500
    found = read(content)
    assert found.warning == DAMAGED
    assert max(each.time for each in found.frames) > 5


@pytest.mark.parametrize("kind", KINDS)
def test_no_corruption_gives_anything_but_frames_or_a_reason(kind, capfd):
    sound = video(BUSY[:12], **KINDS[kind])
    capfd.readouterr()
    random, opened = np.random.default_rng(0), 0
    for _ in range(40):
        content = np.frombuffer(sound, np.uint8).copy()
        content[random.integers(16, min(len(sound), 1200), 6)] = random.integers(256, size=6)
        with suppress(InputError):
            opened += bool(read(content.tobytes()).frames)
            frame_at(io.BytesIO(content), 0.7, min_side=64)
    assert opened
    assert capfd.readouterr().err == ""


def test_a_title_that_is_not_utf_8_does_no_harm():
    content = clip(("coffee", 0.2), container="matroska", tags={"title": "cafe"})
    assert read(content.replace(b"cafe", b"caf\xe9")).frames


def test_sound_and_cover_art_are_no_video():
    with pytest.raises(InputError, match="no video track"):
        read(video([], sound=1))

    def as_cover(stream):
        stream.disposition = av.stream.Disposition.attached_pic

    options = {"codec": "mjpeg", "pixels": "yuvj420p", "prepare": as_cover}
    with pytest.raises(InputError, match="no video track"):
        read(video([(0, scene("coffee"))], sound=1, **options))


def test_a_codec_that_is_not_read_is_named():
    with pytest.raises(InputError, match=r"codec \(huffyuv\)"):
        read(clip(("coffee", 0.2), container="avi", codec="huffyuv", pixels="yuv422p"))


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "WEBP", "JPEG"])
def test_pictures_in_the_same_containers_are_no_video(kind):
    assert not is_video(io.BytesIO(saved(SCENE, kind)))


def test_no_file_makes_the_decoder_open_another(tmp_path, monkeypatch):
    asked = []

    class Listener(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(clip(("coffee", 1)))
    with serving(Listener) as address:
        texts = [
            "ffconcat version 1.0\nfile other.mp4\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}/a.ts\n#EXT-X-ENDLIST\n",
        ]
        for text in texts:
            for signature in (
                b"",
                b"\0\0\0\x10ftypisom\0\0\0\0",
                b"RIFF\0\0\0\0AVI ",
                b"\x1aE\xdf\xa3",
            ):
                (tmp_path / "list.mp4").write_bytes(signature + text.encode())
                with (tmp_path / "list.mp4").open("rb") as file, pytest.raises(InputError):
                    read_video(file, min_side=64)
    assert asked == []


def test_a_movie_that_refers_to_another_file_gets_nothing_from_it(tmp_path):
    content = clip(("coffee", 1), container="mov")
    (tmp_path / "other.mov").write_bytes(content)
    path = b"disk:" + f"{tmp_path.name}:other.mov".encode()
    path += bytes(len(path) % 2)
    alias = b"alis" + bytes(14) + b"\4disk".ljust(28, b"\0") + bytes(92) + b"\0\1\0\1" + bytes(16)
    alias += struct.pack(">HH", 2, len(path)) + path + b"\xff\xff\0\0"
    entry, index = content.rindex(b"dref") + 12, content.rindex(b"moov") - 4
    media = content.index(b"mdat") + 4
    movie = bytearray(
        content[:entry] + (len(alias) + 4).to_bytes(4) + alias + content[entry + 12 :]
    )
    movie[media:index] = bytes(index - media)
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = movie.index(box, index) - 4
        movie[at : at + 4] = (int.from_bytes(movie[at : at + 4]) + len(alias) - 8).to_bytes(4)
    (tmp_path / "reference.mov").write_bytes(movie)
    with av.open(tmp_path / "reference.mov", options={"enable_drefs": "1"}) as trusting:
        assert next(trusting.decode(video=0)).width == 160
    with (tmp_path / "reference.mov").open("rb") as file, pytest.raises(InputError):
        read_video(file, min_side=64)


def test_a_video_past_a_limit_is_refused(monkeypatch):
    day = [(n * 20_000, numbered(n)) for n in range(6)]
    with pytest.raises(TooLargeError, match="24 hours"):
        read(video(day, "matroska"))
    with pytest.raises(TooLargeError, match="16,384 pixels a side"):
        read(video([(0, Image.new("RGB", (20_000, 16)))], "avi", "mjpeg", pixels="yuvj420p"))
    content = clip(("coffee", 1))
    monkeypatch.setattr(limits, "MAX_VIDEO_BYTES", len(content) - 1)
    with pytest.raises(TooLargeError, match="larger than the limit"):
        read(content)


@pytest.mark.parametrize("kind", KINDS)
def test_an_endless_tail_of_zeros_is_not_read_to_its_end(kind, monkeypatch):
    monkeypatch.setattr(track, "_MOST_BYTES_WITHOUT_PACKET", 2**20)
    whole, given = video(BUSY, **KINDS[kind]), []

    class Counted(io.BytesIO):
        def read(self, count):
            given.append(count)
            return super().read(count)

    found = read_video(Counted(whole[: len(whole) // 2] + bytes(2**26)), min_side=64)
    assert found.warning == DAMAGED
    assert sum(given) < 2**24


def test_a_duration_that_only_the_header_claims_is_ignored():
    content = clip(("coffee", 1), container="matroska")
    at = content.index(b"\x44\x89\x88") + 3
    assert read(content[:at] + struct.pack(">d", 1e12) + content[at + 8 :]).duration == 1


CAPPED = """
import sys
from core.decoding.video import read_video
from core.errors import InputError
for path in sys.argv[1:]:
    try:
        read_video(open(path, "rb"), min_side=384)
        print("read")
    except InputError as error:
        print(error)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_absurd_claims_take_no_memory(tmp_path):
    many = 80_000_000
    endless = with_count(with_count(clip(("coffee", 1)), b"stsz", 4, 1), b"stsz", 8, many)
    endless = with_count(with_count(endless, b"stsc", 12, many), b"stts", 8, many)
    jpeg = bytearray(clip(("coffee", 0.1), container="avi", codec="mjpeg", pixels="yuvj420p"))
    at = jpeg.index(b"\xff\xc0") + 5
    jpeg[at : at + 4] = struct.pack(">HH", 16_000, 16_000)
    files = {"endless": endless, "as-sound": endless.replace(b"vide", b"soun"), "huge": jpeg}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", CAPPED, *(tmp_path / name for name in files)]
    *reasons, peak = subprocess.check_output(command, text=True).splitlines()
    assert "10,000,000 frames" in reasons[0]
    assert "read" not in reasons
    assert int(peak) < 300 * 2**10


def test_a_checkpoint_or_a_failing_disk_ends_the_reading_with_its_own_error():
    content, calls = video(BUSY), iter(range(20))

    def checkpoint():
        if next(calls, None) is None:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        read(content, checkpoint=checkpoint)

    class Failing(io.BytesIO):
        def read(self, count):
            if count > 1000:
                raise OSError("unplugged")
            return super().read(count)

    with pytest.raises(OSError, match="unplugged"):
        read_video(Failing(content), min_side=64)
