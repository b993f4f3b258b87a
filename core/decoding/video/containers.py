"""The containers that are opened, and what their bytes tell before FFmpeg sees them."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from core.decoding.boxes import boxes_in, read_at, size_of
from core.decoding.formats import claimed_format
from core.decoding.limits import TooLargeError, check_video_packets
from core.errors import InputError


class Container(NamedTuple):
    name: str
    demuxer: str
    media_type: str


MP4 = Container("MP4", "mov", "video/mp4")
MOV = Container("MOV", "mov", "video/quicktime")
MKV = Container("MKV", "matroska", "video/x-matroska")
WEBM = Container("WebM", "matroska", "video/webm")
AVI = Container("AVI", "avi", "video/x-msvideo")
TS = Container("MPEG-TS", "mpegts", "video/mp2t")
PS = Container("MPEG", "mpeg", "video/mpeg")

SIGNATURE_BYTES = 1024

_TS_PACKETS = ((0, 188), (4, 192))  # Where the mark lies in each, and its size. AVCHD adds a time.
_TS_MARKS = b"GGGGG"
_PS_PACK = b"\0\0\1\xba"

_SOUND_BRANDS = (b"M4A ", b"M4B ", b"M4P ", b"F4A ", b"F4B ", b"aax ")
_SEGMENT = b"\x18\x53\x80\x67"
_PARENT_BOXES = b"moov trak mdia minf stbl moof traf edts dinf mvex udta tref".split()
# Where in each of these boxes its number of samples lies.
_SAMPLE_COUNTS = {b"stsz": 8, b"stz2": 8, b"trun": 4}
_MOST_BOXES = 2_000_000
_DEEPEST_BOX = 10


def claimed_container(header: bytes) -> Container | None:
    """By its first bytes. HEIF, AVIF and CR3 pictures are made of the same boxes as an MP4."""
    first_box = header[4:8]
    if claimed_format(header):
        return None
    if first_box == b"ftyp":
        brand = header[8:12]
        return None if brand in _SOUND_BRANDS else MOV if brand == b"qt  " else MP4
    # QuickTime may start with any box. A text can have such a word there too, but no zero before.
    is_padding = first_box in (b"wide", b"free", b"skip", b"pnot") and header[0] == 0
    if is_padding or first_box in (b"moov", b"mdat"):
        return MOV
    if header.startswith(b"\x1a\x45\xdf\xa3"):
        return WEBM if b"webm" in header[:64] else MKV
    if header.startswith(b"RIFF") and header[8:12] == b"AVI ":
        return AVI
    if header.startswith(_PS_PACK):
        return PS
    return TS if _ts_packet_size(header) else None


def _ts_packet_size(header: bytes) -> int | None:
    sizes = (size for at, size in _TS_PACKETS if header[at::size].startswith(_TS_MARKS))
    return next(sizes, None) if b"\0" in header else None


def container_of(file: BinaryIO) -> Container | None:
    """Leaves the file at its start."""
    header = read_at(file, 0, SIGNATURE_BYTES)
    file.seek(0)
    return claimed_container(header)


def is_video(file: BinaryIO) -> bool:
    return container_of(file) is not None


def is_cut_short(file: BinaryIO, container: Container) -> bool:
    """Whether the file ends before it says that it does."""
    size = size_of(file)
    if container.demuxer == "mov":
        boxes = boxes_in(file, 0, size)
        return any(end > size and kind in (b"mdat", b"moof", b"moov") for kind, _, end in boxes)
    start = read_at(file, 0, SIGNATURE_BYTES)
    if container in (TS, PS):  # They state no length.
        return bool(size % (_ts_packet_size(start) or 1))
    if container is AVI:
        return 8 + int.from_bytes(start[4:8], "little") > size
    before, _, after = start[:256].partition(_SEGMENT)
    if not after:
        return False
    # A number whose leading zeros give its length. All ones means that it is not known.
    length = 9 - after[0].bit_length()
    unknown = (1 << 7 * length) - 1
    stated = int.from_bytes(after[:length]) & unknown
    return stated != unknown and len(before) + len(_SEGMENT) + length + stated > size


def check_index(file: BinaryIO) -> None:
    """FFmpeg builds an MP4's whole index on opening it, for however many frames it claims."""
    packets, has_index, is_sound, is_plain = 0, False, False, False
    for seen, (kind, start) in enumerate(_nested_boxes(file, 0, size_of(file), _DEEPEST_BOX)):
        if seen > _MOST_BOXES:
            raise TooLargeError(f"the video has more than the limit of {_MOST_BOXES:,} parts")
        has_index |= kind == b"moov"
        if kind == b"cmov":
            raise InputError("the video's index is compressed, as QuickTime once did; convert it")
        if kind == b"trak":
            is_sound = is_plain = False
        elif kind == b"hdlr":
            is_sound |= read_at(file, start + 8, 4) == b"soun"
        elif kind == b"stts":
            is_plain = _number(file, start + 4) == _number(file, start + 12) == 1
        elif kind in _SAMPLE_COUNTS:
            count = _number(file, start + _SAMPLE_COUNTS[kind])
            # Uncompressed sound counts each of its samples, but is indexed by the thousand.
            packets += count // 1024 if kind == b"stsz" and is_sound and is_plain else count
            check_video_packets(packets)
    if not has_index:
        raise InputError("the video has no index: it is cut short, or was never finished")


def _nested_boxes(file: BinaryIO, start: int, end: int, depth: int) -> Iterator[tuple[bytes, int]]:
    for kind, content, box_end in boxes_in(file, start, end):
        yield kind, content
        if kind in _PARENT_BOXES and depth:
            yield from _nested_boxes(file, content, min(box_end, end), depth - 1)


def _number(file: BinaryIO, at: int) -> int:
    return int.from_bytes(read_at(file, at, 4))
