"""Where each format keeps its metadata. No pixel is decoded, and few formats are read whole."""

import io
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from PIL import ExifTags, Image, JpegImagePlugin

from core.decoding import read_still
from core.decoding.boxes import boxes_in, chunks_in, read_at, size_of
from core.decoding.formats import HEADER_BYTES, claimed_format, open_image, tiff_tags
from core.decoding.raw import raw_orientation
from core.decoding.video.containers import container_of
from core.errors import InputError

MOST_BYTES = 64 * 2**20  # Of one block. Photoshop's history of a picture can be many megabytes.

_XMP_SEGMENT = b"http://ns.adobe.com/xap/1.0/\0"
_MORE_XMP_SEGMENT = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP_SEGMENT = b"Photoshop 3.0\0"
_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_IPTC_BOX = bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38")
_CANON_BOX = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_EXIF_BOX = b"JpgTiffExif->JP2"
_CANON_DIRECTORIES = {b"CMT1": 0, b"CMT2": ExifTags.IFD.Exif, b"CMT4": ExifTags.IFD.GPSInfo}
_MAIN_NAMES = (
    "Make Model ImageDescription Rating RatingPercent XPTitle XPComment XPKeywords XPSubject "
    "Artist Copyright Orientation"
)
_MAIN_TAGS = [ExifTags.Base[name] for name in _MAIN_NAMES.split()]
_PACKET = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)


@dataclass
class Blocks:
    exif: dict[int, dict[int, object]] = field(default_factory=lambda: defaultdict(dict))
    """The tags of each directory, the main one being 0."""
    xmp: list[bytes] = field(default_factory=list)
    iptc: list[bytes] = field(default_factory=list)
    text: dict[str, bytes] = field(default_factory=dict)
    """A PNG's or an MP4's, by keyword in lower case."""
    windows: bytes = b""
    """What Windows adds to a video."""


def find_blocks(file: BinaryIO) -> Blocks:
    """Those that come before any damage. Raises InputError only where reading the file does."""
    blocks = Blocks()
    reader = _reader(file)
    file.seek(0)
    try:
        reader(file, blocks)
    except InputError:
        raise
    except Exception:
        return blocks  # Parsers answer damaged files with every kind of exception.
    return blocks


def _reader(file: BinaryIO) -> Callable[[BinaryIO, Blocks], None]:
    container, header = container_of(file), file.read(HEADER_BYTES)
    if header.startswith(b"RIFF"):
        return _riff
    if container or header[4:8] in (b"JXL ", b"jP  ") or header[4:12] == b"ftypcrx ":
        return _boxed
    if header.startswith((b"II", b"MM")) and header[6:14] != b"HEAPCCDR":
        return _tiff
    if header.startswith(b"FUJIFILM"):
        return _fuji
    readers = {"JPEG": _jpeg, "PNG": _png, "HEIF": _opened, "AVIF": _opened, "PSD": _photoshop}
    readers["RAW"] = _old_raw
    return readers.get(claimed_format(header) or "", _searched)


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    return read_at(file, start, min(end - start, MOST_BYTES))


def _exif(data: bytes, blocks: Blocks) -> None:
    with suppress(Exception):
        _directories(tiff_tags(data.removeprefix(b"Exif\0\0")), blocks)


def _directories(tags: Image.Exif, blocks: Blocks) -> None:
    blocks.exif[0] = {tag: tags[tag] for tag in _MAIN_TAGS if tag in tags} | blocks.exif[0]
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        with suppress(Exception):
            blocks.exif[directory] = tags.get_ifd(directory) | blocks.exif[directory]


def _jpeg(file: BinaryIO, blocks: Blocks) -> None:
    more, resources = [], []
    for _, segment in JpegImagePlugin.JpegImageFile(file).applist:
        if segment.startswith(b"Exif\0\0"):
            _exif(segment, blocks)
        elif segment.startswith(_XMP_SEGMENT):
            blocks.xmp.append(segment.removeprefix(_XMP_SEGMENT))
        elif segment.startswith(_MORE_XMP_SEGMENT):
            more.append(segment.removeprefix(_MORE_XMP_SEGMENT))
        elif segment.startswith(_PHOTOSHOP_SEGMENT):
            resources.append(segment.removeprefix(_PHOTOSHOP_SEGMENT))
    # Each part starts with a digest, the whole's length and its own offset, so they sort.
    blocks.xmp.append(b"".join(part[40:] for part in sorted(more)))
    blocks.iptc.append(b"".join(resources))


def _tiff(file: BinaryIO, blocks: Blocks) -> None:
    """Most RAW formats too, whatever their magic number."""
    data = read_still(file)
    tags, names = tiff_tags(data), ExifTags.Base
    _directories(tags, blocks)
    # Writers call these text, bytes or 32-bit words, and Pillow would keep only the first word.
    stored = tags._info._tagdata  # type: ignore[union-attr]
    blocks.xmp.append(stored.get(names.XMLPacket, b""))
    blocks.iptc += [stored.get(tag, b"") for tag in (names.IPTCNAA, names.ImageResources)]
    if data.startswith(b"IIU"):  # Panasonic keeps the rest in its preview.
        _jpeg(io.BytesIO(stored[0x2E]), blocks)


def _fuji(file: BinaryIO, blocks: Blocks) -> None:
    start, size = struct.unpack(">II", _read(file, 84, 92))
    _jpeg(io.BytesIO(_read(file, start, start + size)), blocks)


def _png(file: BinaryIO, blocks: Blocks) -> None:
    """Pillow would decode the pixels to reach the chunks after them."""
    room = MOST_BYTES
    for kind, start, end in chunks_in(file):
        if kind == b"eXIf":
            _exif(_read(file, start, end), blocks)
        elif kind in (b"tEXt", b"zTXt", b"iTXt") and room > 0:
            with suppress(ValueError, IndexError, zlib.error):
                name, text = _png_text(kind, _read(file, start, end), room)
                room -= len(text)
                _place_png_text(name, text, blocks)


def _png_text(kind: bytes, chunk: bytes, room: int) -> tuple[str, bytes]:
    keyword, _, text = chunk.partition(b"\0")
    is_packed = kind == b"zTXt" or (kind == b"iTXt" and text[0])
    if kind != b"tEXt":
        text = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[2]
    if is_packed:
        text = zlib.decompressobj().decompress(text, room)
    return keyword.decode("latin-1").lower(), text


def _place_png_text(name: str, text: bytes, blocks: Blocks) -> None:
    if name.startswith("raw profile type "):  # ImageMagick's: a name, a length, and hexadecimal.
        name, text = name.split()[-1], bytes.fromhex(text.split(maxsplit=2)[2].decode())
    if name in ("xml:com.adobe.xmp", "xmp"):
        blocks.xmp.append(text)
    elif name in ("iptc", "8bim"):
        blocks.iptc.append(text)
    elif name in ("exif", "app1"):
        _exif(text, blocks)
    else:
        blocks.text.setdefault(name, text)


def _riff(file: BinaryIO, blocks: Blocks) -> None:
    for kind, start, end in chunks_in(file):
        if kind == b"EXIF":
            _exif(_read(file, start, end), blocks)
        elif kind in (b"XMP ", b"_PMX"):
            blocks.xmp.append(_read(file, start, end))


def _boxed(file: BinaryIO, blocks: Blocks, start: int = 0, end: int = 0, depth: int = 4) -> None:
    """JPEG XL, JPEG 2000, Canon's CR3, MP4 and MOV."""
    for kind, content, stop in boxes_in(file, start, end or size_of(file)):
        if kind == b"uuid":
            kind, content = _read(file, content, content + 16), content + 16
        if kind == b"brob":
            with suppress(Exception):
                _boxed(_unpacked(_read(file, content, stop)), blocks, depth=0)
        elif kind in (b"moov", b"udta", b"ilst", _CANON_BOX) and depth:
            _boxed(file, blocks, content, stop, depth - 1)
        elif kind == b"meta" and depth:
            _boxed(file, blocks, content + 4, stop, depth - 1)
        elif kind == b"\xa9des":  # FFmpeg passes over these two.
            blocks.text["description"] = _read(file, content + 16, stop)
        elif kind == b"Xtra":
            blocks.windows = _read(file, content, stop)
        elif kind in (b"xml ", b"XMP_", _XMP_BOX):
            blocks.xmp.append(_read(file, content, stop))
        elif kind == b"Exif":
            data = _read(file, content, stop)
            _exif(data[4 + int.from_bytes(data[:4]) :], blocks)
        elif kind == _EXIF_BOX:
            _exif(_read(file, content, stop), blocks)
        elif kind == _IPTC_BOX:
            blocks.iptc.append(_read(file, content, stop))
        elif kind in _CANON_DIRECTORIES:
            blocks.exif[_CANON_DIRECTORIES[kind]] = dict(tiff_tags(_read(file, content, stop)))


def _unpacked(box: bytes) -> BinaryIO:
    """JPEG XL's encoder compresses metadata unless told not to."""
    from imagecodecs import brotli_decode

    kind = box[:4]
    content = brotli_decode(box[4:], out=MOST_BYTES) if kind in (b"Exif", b"xml ") else None
    return io.BytesIO(bytes(4) + kind + content if content else b"")  # Size 0 is "to the end".


def _opened(file: BinaryIO, blocks: Blocks) -> None:
    with open_image(read_still(file)) as image:
        blocks.xmp.append(image.info.get("xmp") or b"")
        _exif(image.info.get("exif") or b"", blocks)
        if orientation := image.info.get("original_orientation"):  # pillow-heif resets the tag.
            blocks.exif[0][ExifTags.Base.Orientation] = orientation


def _photoshop(file: BinaryIO, blocks: Blocks) -> None:
    for number, _, data in open_image(read_still(file)).resources:  # type: ignore[attr-defined]
        if number == 1058:
            _exif(data, blocks)
        elif number in (1028, 1060):
            (blocks.iptc if number == 1028 else blocks.xmp).append(data)


def _old_raw(file: BinaryIO, blocks: Blocks) -> None:
    """Minolta's MRW and Canon's CRW."""
    _searched(file, blocks)
    blocks.exif[0][ExifTags.Base.Orientation] = raw_orientation(read_still(file))


def _searched(file: BinaryIO, blocks: Blocks) -> None:
    """A GIF, say, holds its packet as plain text."""
    data = read_still(file)
    if packet := _PACKET.match(data, max(0, data.find(b"<x:xmpmeta"))):
        blocks.xmp.append(packet[0])
