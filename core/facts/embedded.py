"""What a picture or a video says of itself."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from PIL.ExifTags import GPS, IFD, Base

from core.decoding.raw import raw_date
from core.decoding.video import is_video
from core.errors import InputError
from core.facts.dates import gps_date, stated_date
from core.facts.iptc import KEYWORD_BYTES, read_iptc
from core.facts.metadata_blocks import Blocks, find_blocks
from core.facts.values import (
    MOST_KEYWORDS,
    Facts,
    camera_of,
    caption_of,
    degrees,
    keywords_of,
    merged,
    orientation_from,
    place_of,
    rating_of,
    text_of,
    windows_text,
)
from core.facts.video import read_video_tags, read_windows_box
from core.facts.xmp import Xmp


def read_embedded(file: BinaryIO, blocks: Blocks | None = None) -> Facts:
    """Broken metadata counts as none. `blocks` are the file's, if they have been found already."""
    blocks = blocks or find_blocks(file)
    xmp = Xmp()
    for packet in filter(None, blocks.xmp):
        with suppress(InputError):
            xmp.add(packet)
    stated, exif = xmp.facts(), _exif(blocks)
    shot = blocks.exif[IFD.Exif]
    others = merged(
        [
            *map(read_iptc, filter(None, blocks.iptc)),
            exif,
            read_video_tags(file) if is_video(file) else Facts(),
            _plain_text(blocks.text),
            read_windows_box(blocks.windows),
        ]
    )
    # Programs copy XMP's keywords to the older blocks, which hold fewer letters.
    long = [each for each in stated.keywords[:MOST_KEYWORDS] if len(each.encode()) > KEYWORD_BYTES]
    cut = keywords_of(each.encode()[:KEYWORD_BYTES].decode(errors="ignore") for each in long)
    copies = xmp.guesses.union(cut)
    facts = merged(
        [
            Facts(
                camera=exif.camera,
                taken_at=stated_date(exif_text(shot.get(Base.DateTimeOriginal))),
                orientation=exif.orientation,
            ),
            stated,
            replace(others, keywords=tuple(each for each in others.keywords if each not in copies)),
            Facts() if others.utc_at else xmp.created(),
        ]
    )
    return facts if facts.taken_at or facts.utc_at else replace(facts, taken_at=raw_date(file))


def exif_text(value: object) -> str:
    """Pillow takes EXIF's text for Latin-1."""
    return text_of(value.encode("latin-1", "replace") if isinstance(value, str) else value)


def _exif(blocks: Blocks) -> Facts:
    """Its plain DateTime is left alone: editors set that when they save."""
    main, gps = blocks.exif[0].get, blocks.exif[IFD.GPSInfo].get
    camera = camera_of(exif_text(main(Base.Make)), exif_text(main(Base.Model)))
    description = exif_text(main(Base.ImageDescription))

    def coordinate(tag: int, side: int) -> float:
        parts = gps(tag)
        return degrees(parts if isinstance(parts, tuple) else [parts], exif_text(gps(side)))

    return Facts(
        keywords=keywords_of(windows_text(main(Base.XPKeywords)).split(";")),
        caption=caption_of(
            None if description in (camera, exif_text(main(Base.Model))) else description,
            windows_text(main(Base.XPComment)),
        ),
        title=caption_of(*(windows_text(main(tag)) for tag in (Base.XPTitle, Base.XPSubject))),
        rating=rating_of(main(Base.Rating), main(Base.RatingPercent)),
        place=place_of(
            coordinate(GPS.GPSLatitude, GPS.GPSLatitudeRef),
            coordinate(GPS.GPSLongitude, GPS.GPSLongitudeRef),
        ),
        camera=camera,
        taken_at=stated_date(exif_text(blocks.exif[IFD.Exif].get(Base.DateTimeDigitized))),
        gps_at=gps_date(f"{exif_text(gps(GPS.GPSDateStamp))} {_clock(gps(GPS.GPSTimeStamp))}"),
        orientation=orientation_from(main(Base.Orientation)),
    )


def _clock(parts: object) -> str:
    with suppress(TypeError, ValueError, ArithmeticError):
        if isinstance(parts, tuple):
            return ":".join(f"{int(float(part)):02}" for part in parts)
    return ""


def _plain_text(text: Mapping[str, bytes]) -> Facts:
    """ImageMagick's `date:create` is only that of the file which it converted."""
    names = ("exif:datetimeoriginal", "creation time", "creationtime", "create-date")
    stated = (stated_date(text_of(text[name])) for name in names if name in text)
    return Facts(
        caption=caption_of(text.get("description")),
        title=caption_of(text.get("title")),
        taken_at=next(filter(None, stated), None),
    )
