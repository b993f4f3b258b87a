"""A file's picture track, as FFmpeg reads it. It is given that file and can open no other."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, BinaryIO

from core.decoding import limits
from core.decoding.boxes import size_of
from core.decoding.video import mpeg
from core.decoding.video.containers import AVI, PS, TS, Container, check_index, container_of
from core.errors import InputError

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

Checkpoint = Callable[[], None]
"""Called often during long work, which it can end by raising."""

_CODECS = (
    *("h264", "hevc", "vp9", "libdav1d"),
    # What older cameras and editors put in the same containers.
    *("vp8", "mpeg4", "msmpeg4v2", "msmpeg4", "h263", "mpeg1video", "mpeg2video"),
    *("mjpeg", "prores", "dnxhd", "dvvideo", "ffv1", "rawvideo"),
)
_H26X = ("h264", "hevc")
_DECODER_OPTIONS = {"max_pixels": str(limits.MAX_VIDEO_PIXELS)}
_THREADS = 2
# FFmpeg would search the whole of a file of zeros. No index or frame is as large as this.
_MOST_BYTES_WITHOUT_PACKET = 2**29


class _Source:
    """Nameless, and never raising: PyAV prints errors that pass through FFmpeg, and loses some."""

    def __init__(self, file: BinaryIO, checkpoint: Checkpoint) -> None:
        self._file = file
        self._checkpoint = checkpoint
        self._at = 0
        self._failure: Exception | None = None
        self.size = size_of(file)
        self.patience = _MOST_BYTES_WITHOUT_PACKET

    def read(self, count: int) -> bytes:
        if self._failure or self._at >= self.size or self.patience < 0:
            return b""
        try:
            self._checkpoint()
            self._file.seek(self._at)
            data = self._file.read(min(count, self.size - self._at))
        except Exception as error:
            self._failure = error
            return b""
        self._at += len(data)
        self.patience -= len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset + {io.SEEK_CUR: self._at, io.SEEK_END: self.size}.get(whence, 0)
        if not 0 <= at < 2**62:
            return -1
        self._at = at
        return at

    def tell(self) -> int:
        return self._at

    def check(self) -> None:
        if self._failure:
            raise self._failure
        self._checkpoint()


class Track:
    def __init__(self, container: Container, opened: "InputContainer", source: _Source) -> None:
        self.container = container
        if not opened.streams:
            raise unreadable(container)
        self.stream = _main_stream(opened)
        self.tags = {name.lower(): value for name, value in opened.metadata.items()}
        self.is_damaged = False
        self._opened = opened
        self._source = source
        self._tick = float(self.stream.time_base or 0)
        self._is_mpeg = container in (TS, PS)
        start = (opened.start_time or 0) / 1e6
        # Sound may start before zero, where it is not played. An MPEG's clock starts anywhere.
        self._origin = start if self._is_mpeg else max(0, start)
        decoder = self.stream.codec_context
        limits.check_video_size(decoder.width, decoder.height)
        # AVI has no times of showing, so a frame gets that of its place in the decoder's output,
        # which is certain only so many packets later.
        self.lag = decoder.reorder_depth if container is AVI and decoder.name in _H26X else 0
        decoder.options = dict(_DECODER_OPTIONS)
        decoder.thread_count, decoder.thread_type = _THREADS, "AUTO"

    @property
    def stated_seconds(self) -> float | None:
        return self._opened.duration and self._opened.duration / 1e6

    def seconds(self, timestamp: int) -> float:
        return timestamp * self._tick - self._origin

    def end_of(self, packet: "Packet[Any]") -> float:
        """For a packet of any stream."""
        base = packet.time_base
        ticks = (packet.pts or 0) + max(0, packet.duration or 0)
        return ticks * base.numerator / base.denominator - self._origin

    def seek(self, seconds: float) -> None:
        """To a key frame at about that time or before it."""
        from av import FFmpegError

        # A file without an index cannot seek past its end, and then stays where it is.
        with suppress(FFmpegError):
            if self._is_mpeg:
                seconds -= mpeg.LEAD_SECONDS
                if seconds <= 0 or not mpeg.has_one_clock(
                    self._opened, self.stream, self._source.size
                ):
                    return
            self._opened.seek(round((seconds + self._origin) / self._tick), stream=self.stream)

    def packets(self, *, with_sound: bool = False) -> Iterator["Packet[Any]"]:
        """In the order of decoding, each with its `pts`, as far as the file can be read."""
        if self._is_mpeg:
            yield from mpeg.frames_in_time(self._demuxed([self.stream]))
            return
        for packet in self._demuxed(
            [self.stream, *(self._opened.streams.audio if with_sound else ())]
        ):
            if packet.pts is None or self.lag:
                packet.pts = packet.dts
            if packet.size and packet.pts is not None:
                yield packet

    def _demuxed(self, wanted: list[Any]) -> Iterator["Packet[Any]"]:
        from av import FFmpegError
        from av.stream import Discard

        for stream in self._opened.streams:
            stream.discard = Discard.default if stream in wanted else Discard.all
        # An index can name the same bytes without end. An edit list repeats only a few.
        bytes_left = 4 * self._source.size
        try:
            for count, packet in enumerate(mpeg.demux(self._opened, wanted)):
                self._source.check()
                limits.check_video_packets(count)
                self.is_damaged |= self._source.patience < 0
                self._source.patience = _MOST_BYTES_WITHOUT_PACKET
                if (bytes_left := bytes_left - packet.size) < 0:
                    raise InputError("the video is damaged: its index repeats itself")
                yield packet
        except FFmpegError:
            self.is_damaged = True
        self._source.check()

    def decode(self, run: Iterable[tuple["Packet[Any]", bool]]) -> Iterator["VideoFrame"]:
        """The wanted frames of packets that follow a key frame, each given with that wish."""
        decoder, wanted = self.stream.codec_context, set()
        # dav1d reads this setting only once, and would then drop wanted frames too.
        can_skip = decoder.name in _H26X and not self.lag
        places: deque[int | None] = deque()

        def frames(packet: "Packet[Any] | None") -> Iterator["VideoFrame"]:
            for frame in self._frames(packet):
                if places:
                    frame.pts = places.popleft()
                if frame.pts in wanted:
                    yield frame

        for packet, is_wanted in run:
            if is_wanted:
                wanted.add(packet.pts)
            if can_skip:
                decoder.skip_frame = "DEFAULT" if is_wanted else "NONREF"
            if self.lag:
                places.append(packet.pts)
            yield from frames(packet)
        yield from frames(None)
        decoder.flush_buffers()

    def _frames(self, packet: "Packet[Any] | None") -> list["VideoFrame"]:
        from av import FFmpegError

        try:
            frames = self.stream.codec_context.decode(packet)
        except FFmpegError:
            self.is_damaged = True
            return []
        self.is_damaged |= any(frame.is_corrupt for frame in frames)
        return frames


@contextmanager
def open_track(file: BinaryIO, checkpoint: Checkpoint) -> Iterator[Track]:
    """Raises InputError with the reason, or whatever reading `file` raises."""
    import av

    container = container_of(file)
    if container is None:
        raise InputError("not a video in a supported format")
    limits.check_video_bytes(size_of(file))
    if container.demuxer == "mov":
        check_index(file)
    source = _Source(file, checkpoint)
    try:
        with av.open(
            source,
            "r",
            # Left to guess, FFmpeg would also follow playlists and scripts.
            format=container.demuxer,
            container_options={
                "protocol_whitelist": "none",
                "format_whitelist": container.demuxer,
                "codec_whitelist": ",".join(_CODECS),
            },
            options=_DECODER_OPTIONS,
            metadata_errors="replace",
        ) as opened:
            source.check()
            source.patience = _MOST_BYTES_WITHOUT_PACKET
            yield Track(container, opened, source)
    except av.FFmpegError as error:
        source.check()
        raise unreadable(container) from error
    except MemoryError as error:
        raise limits.TooLargeError("there is not enough memory to decode the video") from error


def check_header(file: BinaryIO) -> None:
    """Raises for most files that cannot be read, without reading much of them."""
    with open_track(file, lambda: None):
        pass


def unreadable(container: Container) -> InputError:
    return InputError(f"the {container.name} file is damaged, or of a kind that cannot be read")


def _main_stream(opened: "InputContainer") -> "VideoStream":
    """Of several picture tracks the default one, and among those the largest."""
    from av.stream import Disposition

    pictures = Disposition.attached_pic | Disposition.timed_thumbnails
    moving = [each for each in opened.streams.video if not each.disposition & pictures]
    if not moving:
        raise InputError("the file has no video track: it holds only sound or cover art")
    known = [each for each in moving if each.codec_context and each.codec_context.name in _CODECS]
    if not known:
        decoder = moving[0].codec_context
        raise InputError(
            f"the video's codec ({decoder.name if decoder else 'unknown'}) is not read"
        )
    return max(
        known,
        key=lambda each: (bool(each.disposition & Disposition.default), each.width * each.height),
    )
